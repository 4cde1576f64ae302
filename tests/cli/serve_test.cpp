#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <optional>
#include <thread>

#include "cli/served_run.h"
#include "hastu/engine.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;

TEST_F(Serve, AnswersAsTheCommandDoesAndStopsOnSigterm) {
  train();
  folder_.write("token", "s3cret\n");
  start("--token-file token");
  EXPECT_EQ(Connection(port_).ask("GET", "/openapi.json").status, 401);
  const Reply document =
      Connection(port_).ask("GET", "/openapi.json", "", "Authorization: Bearer s3cret\r\n");
  EXPECT_EQ(json::parse(document.body)["paths"].size(), 11U);

  start();
  const json best = recommend({{"user", "7"}, {"top", 5}});
  EXPECT_TRUE(same_scores(best, command("--user 7 --top 5"))) << best;
  const std::string first = best["items"][0];
  const std::string second = best["items"][1];
  EXPECT_TRUE(same_scores(recommend({{"history", json::array({first, second})}}),
                          command("--history " + first + "," + second)));
  server_->send(SIGTERM);
  EXPECT_EQ(server_->wait().status, 0);

  expect_failure("serve nowhere --device cpu --port 0", 2, "nowhere is not a folder");
  expect_failure("serve run --device cpu --port 0 --page-size 48", 2, "page size");
}

TEST_F(Serve, RanksAsTheCommandDoes) {
  std::string log = "user_id,item_id,timestamp,click,rating\n";
  for (int event = 0; event < 800; ++event) {
    log += std::to_string(event % 20) + ',' + std::to_string(event % 23) + ',' +
           std::to_string(event) + ',' + std::to_string(event % 7 % 2) + ',' +
           std::to_string(event % 3) + '\n';
  }
  folder_.write("clicks.csv", log);
  output_of(
      "train --data clicks.csv --columns label=click,action=rating --out run --device cpu --epochs "
      "1"
      " --set RankingArgs.prediction_head_arch=[8,1] --set NetworkArgs.hidden_size=16 --set "
      "NetworkArgs.kv_channels=16");
  start();
  const json ranked = post("/v1/rank", {{"user", 3}, {"candidates", {"5", "x", "9"}}});
  EXPECT_TRUE(same_scores(ranked, json_of("rank run --device cpu --user 3 --candidates 5,x,9")))
      << ranked;
  EXPECT_EQ(ranked["unknown_items"], json::array({"x"}));
}

// The kill comes in the middle of a stream of events, so one may be stored and not yet answered.
TEST_F(Serve, KeepsEveryAnsweredEventThroughAKill) {
  train();
  start();
  const json items = recommend({{"user", "1"}, {"top", 7}})["items"];
  EXPECT_EQ(Connection(port_).ask("DELETE", "/v1/users/2").status, 200);
  json history = json::array();
  json times = json::array();
  std::atomic<int> answered = 0;
  {
    Connection connection(port_);
    const std::jthread killer([&] {
      eventually([&] { return answered > 30; });
      server_->send(SIGKILL);
    });
    for (int status = 200; status == 200; answered += status == 200 ? 1 : 0) {
      history.push_back(items[history.size() % items.size()]);
      times.push_back(1000 * history.size());
      const json event{{"user", "new"},
                       {"items", json::array({history.back()})},
                       {"times", json::array({times.back()})}};
      status = connection.post("/v1/events", event.dump()).status;
    }
  }
  EXPECT_EQ(server_->wait().status, 128 + SIGKILL);

  start();
  EXPECT_EQ(Connection(port_).post("/v1/recommend", R"({"user": "2"})").status, 404);
  json stored = recommend({{"user", "new"}});
  stored["user"] = nullptr;
  const bool has_last = same_scores(stored, recommend({{"history", history}, {"times", times}}));
  history.erase(answered);
  times.erase(answered);
  EXPECT_NE(has_last, same_scores(stored, recommend({{"history", history}, {"times", times}})));
}

TEST_F(Serve, TakesUpANewCheckpointAndOutlivesABrokenOne) {
  train();
  const json before = command("--user 7");
  start("--reload-ms 10");
  std::vector<json> seen;
  {
    const std::jthread client([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        seen.push_back(recommend({{"user", "7"}}));
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    });
    train("--epochs 2 --resume");
    EXPECT_TRUE(eventually([&] { return reloads("served") > 0; }));
  }
  const json after = command("--user 7");
  EXPECT_FALSE(same_scores(before, after));
  EXPECT_TRUE(eventually([&] { return same_scores(recommend({{"user", "7"}}), after); }));
  for (const json& answer : seen)
    EXPECT_TRUE(same_scores(answer, before) || same_scores(answer, after));

  folder_.write("run/checkpoint.safetensors", read("run/checkpoint.safetensors").substr(0, 5000));
  EXPECT_TRUE(eventually([&] { return reloads("refused") > 0; }));
  EXPECT_TRUE(same_scores(recommend({{"user", "7"}}), after));
  server_->send(SIGINT);
  EXPECT_THAT(server_->wait().err, HasSubstr("keeping the old model"));
}

TEST_F(Serve, TakesARunThatReplacesItsOwnOnlyOnceThatIsPublished) {
  train();
  const json before = command("--user 7");
  start("--reload-ms 1");
  Process training(folder_ / "",
                   "train --data log.csv --out run --device cpu --overwrite --epochs 20000" +
                       kSmall +
                       " --set TrainerArgs.seed=5 --set TrainerArgs.ckpt_save_interval=20");
  ASSERT_TRUE(eventually([&] {
    EXPECT_TRUE(same_scores(recommend({{"user", "7"}}), before));
    return exists("run/.replacement/checkpoint.safetensors");
  }));
  training.send(SIGINT);
  training.wait();
  EXPECT_TRUE(same_scores(command("--user 7"), before));
  EXPECT_TRUE(same_scores(recommend({{"user", "7"}}), before));
  EXPECT_EQ(reloads("served") + reloads("refused"), 0);

  const auto epochs = std::ranges::count(read("run/.replacement/epochs.jsonl"), '\n');
  output_of("train --out run --device cpu --resume --epochs " + std::to_string(epochs + 1));
  const json after = command("--user 7");
  EXPECT_FALSE(same_scores(before, after));
  EXPECT_TRUE(eventually([&] { return reloads("served") > 0; }));
  EXPECT_TRUE(same_scores(recommend({{"user", "7"}}), after));
  EXPECT_EQ(reloads("refused"), 0);
}

TEST_F(Serve, ServesAnExportWithoutItsRunsUsersAndTakesUpANewOne) {
  train();
  output_of("export run --out model");
  start("--reload-ms 10", "model");
  EXPECT_EQ(Connection(port_).post("/v1/recommend", R"({"user": "7"})").status, 404);
  const json items = command("--user 7 --top 2")["items"];
  post("/v1/events", {{"user", "7"}, {"items", items}, {"times", {100, 5000}}});
  const auto expect_the_runs_answer = [&] {
    json expected = command("--times 100,5000 --history " + items[0].get<std::string>() + ',' +
                            items[1].get<std::string>());
    EXPECT_TRUE(same_scores(recommend({{"history", items}, {"times", {100, 5000}}}), expected));
    expected["user"] = "7";
    EXPECT_TRUE(same_scores(recommend({{"user", "7"}}), expected));
    return expected;
  };
  const json before = expect_the_runs_answer();

  train("--epochs 2 --resume");
  output_of("export run --out model");
  EXPECT_TRUE(eventually([&] { return reloads("served") > 0; }));
  EXPECT_FALSE(same_scores(expect_the_runs_answer(), before));
  EXPECT_EQ(reloads("refused"), 0);
}

TEST_F(Serve, IsInTheLibraryToo) {
  train();
  Engine engine(folder_ / "run", {.device = "cpu", .cache_bytes = 1 << 20});
  const Answer answer = engine.recommend({.user = "7", .top = 5});
  EXPECT_TRUE(same_scores({{"user", "7"}, {"items", answer.items}, {"scores", answer.scores}},
                          command("--user 7 --top 5")));
  engine.erase_user("7");
  EXPECT_THROW(engine.recommend({.user = "7"}), std::out_of_range);
  EXPECT_THROW(engine.rank({.user = "8"}), std::invalid_argument);
  EXPECT_THROW(Engine(folder_ / "run", {.device = "tpu"}), std::invalid_argument);
}

TEST_F(Serve, RefusesCallsInAForkedChildWhichLeavesTheStateAlone) {
  train();
  const EngineOptions options{
      .device = "cpu", .state_folder = folder_ / "state", .cache_bytes = 1 << 20};
  std::optional<Engine> engine(std::in_place, folder_ / "run", options);
  const History events{.items = engine->recommend({.user = "7", .top = 3}).items};
  engine->add_events("new", events);
  const std::string commits = read("state/state.sqlite-wal");

  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);  // ends it if it hangs
    const auto refused = ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("before fork()"));
    EXPECT_THAT([&] { engine->recommend({.user = "7"}); }, refused);
    EXPECT_THAT([&] { engine->rank({.user = "7", .candidates = events.items}); }, refused);
    EXPECT_THAT([&] { engine->add_events("child", events); }, refused);
    EXPECT_THAT([&] { engine->erase_user("new"); }, refused);
    EXPECT_THAT([&] { engine->reload(); }, refused);
    engine.reset();
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(read("state/state.sqlite-wal"), commits);
  EXPECT_EQ(engine->recommend({.user = "new"}).items.size(), 10U);
}

TEST_F(Serve, BenchmarksAnyShape) {
  const std::string shape =
      "bench serve --device cpu --layers 1 --width 16 --heads 2 --head-dim 8 --candidates 3 "
      "--history 302";
  const json results = json_of(shape + " --cached 290 --batch 1,3");
  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(results[1]["batch"], 3);
  EXPECT_LT(results[1]["floor_ms"], results[1]["cached_ms"]);
  EXPECT_LT(results[1]["cached_ms"], results[1]["uncached_ms"]);
  EXPECT_LT(results[1]["difference"], 1e-4);
  expect_failure(shape, 2, "--cached must be from 0 to --history");
  expect_failure(shape + " --cached 291", 2, "--history and --cached must be even");
}

}  // namespace
}  // namespace hastu::test
