// What posts change besides their own user's history: the trends, and the items.
#include <fmt/format.h>

#include "cli/served_run.h"
#include "core/random.h"
#include "hastu/engine.h"

namespace hastu::test {
namespace {

using ::testing::Contains, ::testing::ElementsAre, ::testing::HasSubstr, ::testing::Not;

class Live : public Serve {
 protected:
  static constexpr int64_t kStart = 1'700'000'000;
  static constexpr int kClicks = 3000;

  void SetUp() override {}

  // A click every 10 seconds, on one of the three latest stories.
  void train_on_news(const std::string& options = "") {
    std::string log = "user,item,time\n";
    for (int click = 0; click < kClicks; ++click) {
      const uint64_t draw = RandomKey(1).bits(click);
      log += fmt::format("u{},s{},{}\n", draw % 600, click / 50 + (draw >> 32) % 3,
                         kStart + 10 * click);
    }
    folder_.write("log.csv", log);
    output_of("train --data log.csv --out run --device cpu --epochs 2 " + options);
  }

  // Item i is on shelf i % 4, and costs i.
  void train_on_a_shop() {
    std::string log = "user,item\n";
    for (int event = 0; event < 240; ++event) {
      log += fmt::format("u{},i{}\n", event / 8, (event / 8 + event % 8) % 20);
    }
    std::string items = "item,shelf,price\n";
    for (int item = 0; item < 20; ++item) items += fmt::format("i{0},s{1},{0}\n", item, item % 4);
    folder_.write("log.csv", log);
    folder_.write("items.csv", items);
    train("--epochs 1 --items items.csv");
  }

  std::vector<std::string> offered(const std::string& where) const {
    return recommend({{"user", "u0"}, {"where", where}, {"include_seen", true}})["items"];
  }
};

TEST_F(Live, AnItemThatIsFirstSeenInPostsTrendsOnEveryServerAndAfterARestart) {
  train_on_news();
  start("--reload-ms 10");
  const Server other(folder_ / "", "run");
  const json ask{{"user", "u599"}, {"top", 3}};
  for (int click = 0; click < 40; ++click) {
    post("/v1/events", {{"user", fmt::format("u{}", click)},
                        {"items", {"scoop"}},
                        {"times", {kStart + 10 * (kClicks + click)}}});
  }
  const json answer = recommend(ask);
  EXPECT_THAT(answer["items"], Contains("scoop"));
  EXPECT_TRUE(eventually([&] {
    return same_scores(json::parse(Connection(other.port()).post("/v1/recommend", ask.dump()).body),
                       answer);
  }));
  start("--reload-ms 10");
  EXPECT_TRUE(same_scores(recommend(ask), answer));

  output_of("update run --device cpu");
  EXPECT_EQ(server_->metric(R"(hastu_updates_total{result="published"})"), 1);
  EXPECT_GT(server_->metric("hastu_last_update_timestamp_seconds"), kStart);
  EXPECT_THAT(Connection(port_).ask("GET", "/metrics").body,
              HasSubstr(R"(hastu_running_quality{metric="ndcg@10"} )"));
  ASSERT_TRUE(eventually([&] { return reloads("served") > 0; }));
  EXPECT_TRUE(same_scores(recommend(ask), command("--user u599 --top 3")));
}

TEST_F(Live, StoriesThatNobodyHasOpenedDoNotCrowdOutThoseThatTrend) {
  constexpr int kLatest = kClicks / 50;
  std::string items = "item,desk\n";
  for (int story = 0; story < 2 * kLatest; ++story)
    items += fmt::format("s{},d{}\n", story, story % 3);
  folder_.write("items.csv", items);
  train_on_news("--items items.csv");
  start();
  const std::string story = fmt::format("s{}", kLatest);
  for (int click = 0; click < 20; ++click) {
    post("/v1/events", {{"user", fmt::format("u{}", click)},
                        {"items", {story}},
                        {"times", {kStart + 10 * (kClicks + click)}}});
  }
  for (int user = 100; user < 110; ++user) {
    const json ask{{"user", fmt::format("u{}", user)}, {"top", 3}, {"include_seen", true}};
    for (const std::string& item : recommend(ask)["items"].get<std::vector<std::string>>())
      EXPECT_LE(std::stoi(item.substr(1)), kLatest + 1) << user;
  }
}

TEST_F(Live, ItemsArePostedWithdrawnAndRestoredForGood) {
  train_on_a_shop();
  start();
  const json kite{{"id", "kite"}, {"shelf", "s1"}, {"price", 0.5}};
  const json dearer{{"id", "i0"}, {"price", 99}};
  EXPECT_EQ(post("/v1/items", {{"items", {kite, dearer}}}),
            json({{"added", 2}, {"durable", true}}));
  EXPECT_EQ(post("/v1/items/withdraw", {{"items", {"i1", "i2", "later"}}}),
            json({{"withdrawn", 3}, {"durable", true}, {"unknown_items", {"later"}}}));
  post("/v1/items/restore", {{"items", {"i2"}}});
  post("/v1/items", {{"items", json::array({{{"id", "later"}, {"price", 0}}})}});
  for (int starts = 0; starts < 2; ++starts, start()) {
    EXPECT_THAT(offered("price<3"), ::testing::UnorderedElementsAre("kite", "i2"));
    const json similar = post("/v1/similar", {{"item", "kite"}, {"top", 30}, {"show", {"shelf"}}});
    EXPECT_EQ(similar["columns"]["shelf"].size(), 19);
    EXPECT_THAT(similar["items"], Not(Contains("i1")));
  }
  EXPECT_EQ(
      recommend({{"user", "who"}, {"or_popular", true}, {"cap", {{"shelf", 1}}}})["items"].size(),
      4);

  for (const auto& [body, reason] :
       {std::pair{R"({"items": [{"id": "a", "price": 1}, {"id": "b", "price": "dear"}]})", "dear"},
        {R"({"items": [{"id": "a", "colour": "red"}]})", "colour"},
        {R"({"items": [{"price": 1}]})", "no ID"},
        {R"({"items": ["a"]})", "an object for each item"},
        {R"({})", "at least one"}}) {
    const Reply reply = Connection(port_).post("/v1/items", body);
    EXPECT_EQ(reply.status, 400);
    EXPECT_THAT(reply.body, HasSubstr(reason));
  }
  EXPECT_THAT(offered("price==1"), ElementsAre());

  Engine engine(folder_ / "run", {.device = "cpu", .cache_bytes = 1 << 20});
  engine.add_items({{"ball", {{"price", 1.0}}}});
  engine.restore({"i1"});
  engine.withdraw({"kite"});
  EXPECT_THAT(engine.recommend({.user = "u0", .include_seen = true, .where = "price<2"}).items,
              ::testing::UnorderedElementsAre("ball", "i1"));
  EXPECT_THROW(engine.add_items({{"ball", {{"price", "dear"}}}}), std::invalid_argument);
}

}  // namespace
}  // namespace hastu::test
