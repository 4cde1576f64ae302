// Posts and erasures across the commands and later runs.
#include <fmt/format.h>

#include "cli/served_run.h"
#include "data/log/log.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class State : public Serve {
 protected:
  void erase(const std::string& user) const {
    EXPECT_EQ(Connection(port_).ask("DELETE", "/v1/users/" + user).status, 200);
  }
  int status_for(const std::string& user) const {
    return Connection(port_).post("/v1/recommend", json{{"user", user}}.dump()).status;
  }
  // As one publishes a run that was trained where the state is not known.
  void publish_run_of(const std::string& log) {
    const int64_t before = reloads("served");
    output_of("train --out other --overwrite --device cpu --epochs 1 --data " + log + kSmall);
    for (const char* file : {"events.safetensors", "checkpoint.safetensors"}) {
      std::filesystem::rename(folder_ / "other" / file, folder_ / "run" / file);
    }
    EXPECT_TRUE(eventually([&] { return reloads("served") > before; }));
  }
};

TEST_F(State, AnErasureHoldsInLaterRunsAndInTheCommands) {
  train();
  const std::string item = command("--user 7 --top 1")["items"][0];
  folder_.write("later.csv", read("log.csv") + fmt::format("late,{0},{1}\nlate,{0},{2}\n", item,
                                                           1'700'000'000, 1'700'000'001));
  start("--state elsewhere --reload-ms 10");
  erase("7");
  erase("late");
  publish_run_of("later.csv");
  for (const std::string user : {"7", "late"}) {
    EXPECT_EQ(status_for(user), 404);
    expect_failure("recommend run --device cpu --user " + user, 2, "erased");
    expect_failure("rank run --device cpu --candidates 1 --user " + user, 2, "erased");
  }
  EXPECT_THAT(output_of("recommend run --device cpu --all --top 1 --json"),
              ::testing::AllOf(HasSubstr(R"("user":"8")"), Not(HasSubstr(R"("user":"7")"))));

  output_of("train --from run --data later.csv --out next --epochs 1 --device cpu");
  output_of("train --from next --data later.csv --out last --epochs 1 --device cpu");
  train("--epochs 1 --overwrite", "later.csv");
  train("--epochs 2 --resume", "later.csv");
  std::filesystem::remove_all(folder_ / "elsewhere");
  for (const std::string run : {"run", "next", "last"}) {
    expect_failure("recommend " + run + " --device cpu --user late", 2, "is not in the run's log");
  }
}

TEST_F(State, PostsWithoutTimesCountOnceAndAreRetiredOnceARunHasThem) {
  train();
  const json items = command("--user 7 --top 3")["items"];
  start("--reload-ms 10");
  std::string log = read("log.csv");
  for (int event = 0; event < 3; ++event) {
    post("/v1/events", {{"user", "new"}, {"items", json::array({items[event]})}});
    log += fmt::format("new,{},{}\n", items[event].get<std::string>(), 1'600'000'000 + event);
  }
  folder_.write("later.csv", log);
  publish_run_of("later.csv");
  EXPECT_TRUE(same_scores(recommend({{"user", "new"}}), command("--user new")));
  EXPECT_EQ(server_->metric("hastu_event_bytes"), 0);
  EXPECT_THAT(read("run/state/state.sqlite") + read("run/state/state.sqlite-wal"),
              Not(HasSubstr(R"("user":"new")")));
}

TEST_F(State, PostsAreExportedAsALogThatTrainReads) {
  train();
  const json items = command("--user 7 --top 2")["items"];
  start("--reload-ms 10");
  const std::string user = "a, \"b\"\nü";
  post("/v1/events", {{"user", user}, {"items", items}});
  post("/v1/events", {{"user", "gone"}, {"items", items}});
  erase("gone");
  EXPECT_EQ(json_of("events run --out posted.csv")["events"], 2);
  output_of("train --from run --data posted.csv --out next --epochs 1 --device cpu");

  EXPECT_EQ(json_of("events run --all --out all.csv")["events"],
            std::ranges::count(read("log.csv"), '\n') - 1 + 2);
  publish_run_of("all.csv");
  EXPECT_EQ(json_of("events run --out posted.csv")["events"], 0);
  EXPECT_EQ(status_for(user), 200);
}

TEST_F(State, AnEventsDetailsAreExportedInTheirColumns) {
  std::string log = "user,item,event,device\n";
  for (int user = 0; user < 20; ++user) {
    log +=
        fmt::format("u{0},start,view,d{1}\nu{0},i{1},buy,d0\nu{0},end,view,d0\n", user, user % 3);
  }
  folder_.write("log.csv", log);
  train("--epochs 1 --columns action=event,detail=device");
  start();
  post("/v1/events", {{"user", "new"}, {"items", {"i1", "i2"}}, {"actions", {"view|d2", "buy"}}});
  output_of("events run --all --out all.csv");
  EXPECT_THAT(read("all.csv"),
              ::testing::AllOf(HasSubstr("event,device"), HasSubstr("u1,start,view,d1"),
                               HasSubstr("new,i1,view,d2"), HasSubstr("new,i2,buy,")));
}

TEST_F(State, AnErasedUsersAttributesAreNotReadAndLeaveTheRun) {
  std::string users = "user_id,town,mail\n";
  for (int user = 1; user <= 300; ++user) {
    users += fmt::format("{0},t{1},u{0}@example.com\n", user, user % 3);
  }
  folder_.write("users.csv", users);
  const std::string options = "--epochs 1 --users users.csv --set NetworkArgs.contexts=token";
  train(options);
  const std::string item = command("--user 7 --top 1")["items"][0];
  const json nameless{{"history", {item}}};
  const json named{{"history", {item}}, {"contexts", {{"user", "7"}}}};
  start("--reload-ms 10");
  EXPECT_FALSE(same_scores(recommend(named), recommend(nameless)));
  erase("7");
  EXPECT_TRUE(same_scores(recommend(named), recommend(nameless)));
  EXPECT_TRUE(same_scores(command("--contexts user=7 --history " + item), recommend(nameless)));

  const auto expect_gone_from = [&](const std::string& run) {
    const std::string model = read(run + "/checkpoint.safetensors");
    EXPECT_TRUE(model.find("u8@example.com") != std::string::npos) << run;
    EXPECT_TRUE(model.find("u7@example.com") == std::string::npos) << run;
  };
  output_of("train --from run --data log.csv --out next --epochs 1 --device cpu");
  expect_gone_from("next");
  output_of("update run --device cpu");
  expect_gone_from("run");
  train(options + " --overwrite");
  expect_gone_from("run");
  train("--epochs 2 --users users.csv --set NetworkArgs.contexts=token --resume");
}

TEST_F(State, SeveralServersStartOnOneRunAndWriteNothingUntilAPost) {
  train();
  start();
  const Server second(folder_ / "", "run");
  EXPECT_FALSE(exists("run/state"));
  erase("7");
  EXPECT_TRUE(eventually([&] {
    return Connection(second.port()).post("/v1/recommend", R"({"user": "7"})").status == 404;
  }));
}

TEST_F(State, ALogCannotHaveAnIdThatAServerWouldRefuse) {
  const std::string longest(data::kLongestId, 'u');
  const std::string item = "an item";
  folder_.write("long.csv", read("log.csv") + longest + ',' + item + ",1600000000\n");
  train("--epochs 1", "long.csv");
  start();
  EXPECT_EQ(status_for(longest), 200);
  folder_.write("longer.csv", read("log.csv") + longest + "u," + item + ",1600000000\n");
  expect_failure("train --data longer.csv --out other --device cpu", 2, "the limit is 8192");
}

}  // namespace
}  // namespace hastu::test
