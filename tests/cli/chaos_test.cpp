// Two servers and their updates, through seeded mishaps, against a plain model of the service: a
// list of items for each user. HASTU_FUZZ_SCALE makes it longer.
#include <fmt/format.h>
#include <sys/resource.h>

#include <array>
#include <cstdlib>
#include <map>
#include <thread>

#include "cli/served_run.h"
#include "core/random.h"
#include "core/text.h"
#include "support/full_disk.h"
#include "support/redis_server.h"

namespace hastu::test {
namespace {

using ItemsByUser = std::map<std::string, std::vector<std::string>>;
using TimesByUser = std::map<std::string, std::vector<int64_t>>;

// The parameter says whether the state is in Redis.
class Chaos : public Serve, public ::testing::WithParamInterface<bool> {
 protected:
  static constexpr int kLoggedUsers = 30, kItems = 25;
  static constexpr int kFirstChanged = 26, kChangedUsers = 8;  // half of whom the log has

  struct Change {
    std::string request;
    ItemsByUser result;
  };

  void SetUp() override {
    std::string log = "user,item,time\n";
    for (int event = 0; event < 4 * kLoggedUsers; ++event) {
      const std::string user = fmt::format("u{}", event / 4);
      log += fmt::format("{},{},{}\n", user, expected_[user].emplace_back(any_item()), ++clock_);
    }
    folder_.write("log.csv", log);
    train();
    state_ = " --state " + (GetParam() ? redis_.emplace().url() : "run/state");
    for (const size_t server : {0, 1}) restart(server);
  }

  size_t below(size_t bound) { return RandomKey(GetParam() ? 2 : 1).below(++draws_, bound); }
  std::string any_item() { return fmt::format("i{}", below(kItems)); }
  void pause_up_to(std::chrono::microseconds longest) {
    std::this_thread::sleep_for(longest * below(100) / 100);
  }

  void restart(size_t server) {  // by SIGKILL
    servers_[server].emplace(folder_ / "", "run --reload-ms 5" + state_);
  }

  // The posts of every other user have no times.
  Change any_change() {
    const size_t number = kFirstChanged + below(kChangedUsers);
    const std::string user = fmt::format("u{}", number);
    ItemsByUser result = expected_;
    if (below(6) == 0) {
      result.erase(user);
      return {http_request("DELETE", "/v1/users/" + user), result};
    }
    json post{{"user", user}};
    for (size_t count = 1 + below(3); count > 0; --count) {
      post["items"].push_back(result[user].emplace_back(any_item()));
      if (number % 2 == 0) post["times"].push_back(++clock_);
    }
    return {http_request("POST", "/v1/events", post.dump()), result};
  }

  // `mishap` strikes while the change is under way, and `remedy` follows its answer. A change that
  // is not answered with 200 is whole or absent. Returns the status.
  int change(
      size_t server, const std::function<void()>& mishap = [] {},
      const std::function<void()>& remedy = [] {}) {
    const Change change = any_change();
    Connection connection(servers_[server]->port());
    connection.send(change.request);
    mishap();
    const int status = connection.receive().status;
    remedy();
    if (status == 200 || stored() == change.result) expected_ = change.result;
    return status;
  }

  void make_changes() {
    for (size_t count = 1 + below(4); count > 0; --count) EXPECT_EQ(change(below(2)), 200);
  }

  // What the run and the state have between them. It also sets `times_`.
  ItemsByUser stored() {
    output_of("events run --all --out all.csv" + state_);
    const std::string table = read("all.csv");
    ItemsByUser items;
    times_.clear();
    for (const std::string_view row : split(after(table, "\n"), '\n')) {
      const std::vector<std::string_view> cells = split(row, ',');
      items[std::string(cells.at(0))].emplace_back(cells.at(1));
      times_[std::string(cells[0])].push_back(std::stoll(std::string(cells.at(2))));
    }
    return items;
  }

  // By item, since rounding can swap two that all but tie. Empty for a user who is unknown.
  static std::vector<float> scores_for(const Server& server, json request) {
    request["top"] = kItems;
    const Reply reply = Connection(server.port()).post("/v1/recommend", request.dump());
    if (reply.status == 404) return {};
    EXPECT_EQ(reply.status, 200) << reply.body;
    const json answer = json::parse(reply.body);
    std::vector<float> scores(kItems, -2);
    for (size_t place = 0; place < answer["items"].size(); ++place) {
      scores.at(std::stoi(answer["items"][place].get<std::string>().substr(1))) =
          answer["scores"][place];
    }
    return scores;
  }

  // Whether the server answers the user as it does their expected history.
  ::testing::AssertionResult knows_rightly(const Server& server, const std::string& user) {
    const std::vector<float> got = scores_for(server, {{"user", user}});
    const std::vector<float> wanted =
        expected_.contains(user)
            ? scores_for(server, {{"history", expected_[user]}, {"times", times_[user]}})
            : std::vector<float>();
    if (got.size() == wanted.size() && max_difference(got, wanted) < 1e-4)
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure()
           << user << " gets " << json(got) << " for " << json(wanted);
  }

  // A server hears of the other's changes, and takes up a model, a moment later.
  void check() {
    ASSERT_EQ(stored(), expected_);
    for (int user = kFirstChanged; user < kFirstChanged + kChangedUsers; ++user) {
      for (const std::optional<Server>& server : servers_) {
        const auto verdict = [&] { return knows_rightly(*server, fmt::format("u{}", user)); };
        ASSERT_TRUE(eventually([&] { return static_cast<bool>(verdict()); }))
            << verdict().message() << '\n'
            << server->errors();
      }
    }
  }

  std::string update() const { return "update run --device cpu" + state_; }

  void update_among_changes() {
    const auto start = std::chrono::steady_clock::now();
    Process updating(folder_ / "", update());
    make_changes();
    const Outcome outcome = updating.wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    time_of_an_update_ = std::chrono::duration_cast<std::chrono::microseconds>(
        std::chrono::steady_clock::now() - start);
  }

  void kill_an_update() {
    const Process updating(folder_ / "", update());
    pause_up_to(time_of_an_update_);
  }

  void kill_a_server() {
    const size_t server = below(2);
    change(server, [&] {
      pause_up_to(std::chrono::milliseconds(2));
      restart(server);
    });
  }

  void fill_the_disk() {
    const size_t server = below(2);
    rlimit usual{};
    ::getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit full{.rlim_cur = 0, .rlim_max = usual.rlim_max};
    ASSERT_EQ(::prlimit(servers_[server]->id(), RLIMIT_FSIZE, &full, nullptr), 0);
    EXPECT_EQ(change(server), redis_ ? 200 : 500);
    ::prlimit(servers_[server]->id(), RLIMIT_FSIZE, &usual, nullptr);
    const FullDisk nearly_full(below(100'000));
    run(update());
  }

  void restart_redis() {
    const auto kill = [&] {
      pause_up_to(std::chrono::milliseconds(1));
      redis_->kill();
    };
    change(below(2), kill, [&] { redis_->start(); });
    for (const std::optional<Server>& server : servers_) {
      // The first may find that its connection is dead.
      const auto erase = [&] { return Connection(server->port()).ask("DELETE", "/v1/users/x"); };
      ASSERT_TRUE(eventually([&] { return erase().status == 200; }));
    }
  }

  std::optional<RedisServer> redis_;
  std::array<std::optional<Server>, 2> servers_;
  std::string state_;
  ItemsByUser expected_;
  TimesByUser times_;
  uint64_t draws_ = 0;
  int64_t clock_ = 1'600'000'000;
  std::chrono::microseconds time_of_an_update_{0};
};
INSTANTIATE_TEST_SUITE_P(, Chaos, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "InRedis" : "InAFolder"; });

TEST_P(Chaos, LosesAndDoublesNoAnsweredPostAndBringsBackNoErasedUser) {
  const char* scale = std::getenv("HASTU_FUZZ_SCALE");
  const int steps = 25 * (scale != nullptr ? std::stoi(scale) : 1);
  for (int step = 0; step < steps && !HasFailure(); ++step) {
    make_changes();
    const size_t mishap = step < 5 ? step : below(5);  // each at least once
    SCOPED_TRACE(fmt::format("step {}, mishap {}", step, mishap));
    if (mishap == 0) update_among_changes();
    if (mishap == 1) kill_an_update();
    if (mishap == 2) kill_a_server();
    if (mishap == 3) fill_the_disk();
    if (mishap == 4) redis_ ? restart_redis() : kill_a_server();
    check();
  }
  EXPECT_GT(servers_[0]->metric(R"(hastu_updates_total{result="published"})"), 0);
}

}  // namespace
}  // namespace hastu::test
