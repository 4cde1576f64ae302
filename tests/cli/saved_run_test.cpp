// hastu eval and hastu recommend.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "cli/command.h"

namespace hastu::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

class SavedRun : public Command {
 protected:
  json train(const std::string& more = "") const {
    return json_of("train --device cpu --data log.csv --out run --epochs 2" + kSmall + more);
  }

  // A column of the user's rows in the log, which are in order of time.
  Strings column_of(const std::string& user, int column) const {
    Strings values;
    std::istringstream log(read("log.csv"));
    for (Strings row(3); std::getline(log, row[0], ',') && std::getline(log, row[1], ',') &&
                         std::getline(log, row[2]);) {
      if (row[0] == user) values.push_back(row[column]);
    }
    return values;
  }

  const std::string recommend_ = "recommend run --device cpu";
};

TEST_F(SavedRun, EvalRepeatsTrainingsResultAfterEverythingHasMoved) {
  const json trained = train();
  std::filesystem::rename(folder_ / "run", folder_ / "moved");
  std::filesystem::rename(folder_ / "log.csv", folder_ / "moved.csv");
  const json evaluated = json_of("eval moved --device cpu");
  for (const char* field : {"epochs", "test", "most_popular", "protocol"}) {
    EXPECT_EQ(evaluated[field], trained[field]) << field;
  }
  EXPECT_EQ(json_of("eval moved --device cpu --data moved.csv")["test"], trained["test"]);
  EXPECT_LT(json_of("eval moved --device cpu --include-seen")["test"]["mrr"],
            trained["test"]["mrr"]);

  folder_.write("more.csv", read("moved.csv") + "1,unheard-of,1900000000\n");
  EXPECT_THAT(output_of("eval moved --device cpu --data more.csv"), HasSubstr("1 unknown items"));
  expect_failure("eval moved --device cpu --data more.csv --columns time=none", 2, "no times");
}

TEST_F(SavedRun, RemembersHowItsFilesWereRead) {
  folder_.write("more.csv", "user,item,time\nrare,jazz-1,1900000000\n,jazz-1,1900000000\n");
  folder_.write("a.gin", "TrainerArgs.num_epochs = 1\n");
  const std::string options = " --missing skip --min-user-events 5 --min-item-events 25";
  const json stats = json_of("data stats log.csv more.csv" + options);
  EXPECT_EQ(stats["skipped_rows"], 1);
  EXPECT_LT(stats["items"], json_of("data stats log.csv")["items"]);

  const json trained =
      json_of("train --device cpu --out run --data log.csv more.csv a.gin" + options + kSmall);
  EXPECT_EQ(trained["epochs"], 1);
  EXPECT_EQ(trained["protocol"]["items"], stats["items"]);
  EXPECT_EQ(json_of("eval --device cpu --data log.csv more.csv run")["test"], trained["test"]);
  expect_failure(recommend_ + " --user rare", 2, "--min-user-events");

  const std::string resume =
      "train --device cpu --out run --resume --epochs 2 --data log.csv more.csv";
  expect_failure(resume + " --min-item-events 1", 2, "is not the log");
  EXPECT_EQ(json_of(resume)["epochs"], 2);
}

TEST_F(SavedRun, AUserIsTheirWholeHistoryAndSeenItemsAreLeftOut) {
  const size_t catalogue = train()["protocol"]["items"];
  const Strings seen = column_of("7", 1);
  const json by_user = json_of(recommend_ + " --user 7 --top 1000000");
  EXPECT_EQ(by_user["user"], "7");
  EXPECT_EQ(by_user["items"].size(), catalogue - seen.size());
  EXPECT_THAT(by_user["items"].get<Strings>(),
              ::testing::Each(::testing::Not(::testing::AnyOfArray(seen))));
  EXPECT_TRUE(std::is_sorted(by_user["scores"].rbegin(), by_user["scores"].rend()));
  EXPECT_EQ(json_of(recommend_ + " --user 7 --top 1000000 --include-seen")["items"].size(),
            catalogue);

  const json by_history =
      json_of(fmt::format("{} --top 1000000 --history {} --times {}", recommend_,
                          fmt::join(seen, ","), fmt::join(column_of("7", 2), ",")));
  EXPECT_EQ(by_history["user"], nullptr);
  EXPECT_EQ(by_history["items"], by_user["items"]);
  EXPECT_EQ(by_history["scores"], by_user["scores"]);
}

TEST_F(SavedRun, AllPrintsEachUsersOwnLine) {
  train();
  std::istringstream lines(output_of(recommend_ + " --all --top 3 --json"));
  std::vector<json> all;
  for (std::string line; std::getline(lines, line);) all.push_back(json::parse(line));
  ASSERT_EQ(all.size(), 300);

  const json alone = json_of(recommend_ + " --user 123 --top 3");
  EXPECT_EQ(all[122]["user"], "123");
  EXPECT_EQ(all[122]["items"], alone["items"]);
  // A matrix product of one row rounds differently from one of many.
  EXPECT_LT(max_difference(all[122]["scores"], alone["scores"]), 1e-6);
}

TEST_F(SavedRun, UnknownIdsAndUselessOptionsAreReported) {
  train();
  const Outcome partly = run(recommend_ + " --history jazz-1,polka-1");
  EXPECT_EQ(partly.out, output_of(recommend_ + " --history jazz-1"));
  EXPECT_THAT(partly.err, HasSubstr(R"("polka-1" is unknown)"));
  EXPECT_THAT(partly.err, HasSubstr("without --times"));
  expect_failure(recommend_ + " --history polka-1", 2,
                 "--history has no item that the model knows");
  expect_failure(recommend_ + " --user nobody", 2, R"("nobody" is not in the run's log)");
  expect_failure(recommend_, 2, "--user");
  expect_failure(recommend_ + " --user 1 --all", 2, "--all");
  expect_failure(recommend_ + " --user 1 --top 0", 2, "--top");
  expect_failure(recommend_ + " --user 1 --query-time 5", 2, "no effect");
  expect_failure(recommend_ + " --history jazz-1,jazz-2 --times 9,5", 2, "oldest first");
}

TEST_F(SavedRun, ANextEventModelSaysSoAndTakesAQueryTime) {
  train(" --set NetworkArgs.time_bias=next_event");
  EXPECT_THAT(output_of("eval run --device cpu"), HasSubstr("held-out event is an input"));
  const Outcome usual = run(recommend_ + " --user 1 --json");
  EXPECT_THAT(usual.err, HasSubstr("without --query-time"));
  EXPECT_NE(output_of(recommend_ + " --user 1 --json --query-time 1900000000"), usual.out);
}

TEST_F(SavedRun, EarlyStoppingCannotBeAddedToARunWithoutValidation) {
  train();
  expect_failure(
      "train --device cpu --out run --resume --set TrainerArgs.early_stopping_patience=2", 2,
      "early stopping needs a validation split from the start");
}

TEST_F(SavedRun, RankGivesTheScoresOfRecommendForAUserOrAHistory) {
  train();
  const json best = json_of(recommend_ + " --user 7 --top 2");
  const std::string rank =
      fmt::format("rank run --device cpu --candidates {},polka-1,{}",
                  best["items"][1].get<std::string>(), best["items"][0].get<std::string>());
  const json ranked = json_of(rank + " --user 7");
  EXPECT_LT(max_difference(ranked["scores"], {best["scores"][1], -2, best["scores"][0]}), 1e-6);
  EXPECT_EQ(ranked["unknown_items"], json({"polka-1"}));
  EXPECT_THAT(output_of(rank + " --user 7"), HasSubstr("3. polka-1"));
  EXPECT_EQ(
      json_of(fmt::format("{} --history {} --times {}", rank, fmt::join(column_of("7", 1), ","),
                          fmt::join(column_of("7", 2), ",")))["scores"],
      ranked["scores"]);
  expect_failure(rank, 2, "give one of --user and --history");

  const std::string first = best["items"][0];
  EXPECT_EQ(json_of(recommend_ + " --user 7 --top 1 --exclude " + first)["items"][0],
            best["items"][1]);
}

TEST_F(SavedRun, AnIdMayHaveCommasAndQuotes) {
  folder_.write("log.csv", R"(user,item,how
"Bach, J.","Suite, No. 1","seen, liked"
"Bach, J.","12"" single",seen
"Bach, J.",a,seen
other,b,seen
other,"a,b","seen, liked"
other,"""Heroes""",seen
)");
  train(" --columns action=how --set NetworkArgs.actions=sum");
  const auto left_after = [&](const std::string& options) {
    const json answer = json_of(recommend_ + ' ' + options);
    EXPECT_FALSE(answer.contains("unknown_items")) << options;
    return answer["items"].get<Strings>();
  };
  using ::testing::UnorderedElementsAre;
  EXPECT_THAT(left_after(R"(--user 'Bach, J.' --exclude '"a,b"' --exclude '"Heroes"')"),
              UnorderedElementsAre("b"));
  EXPECT_THAT(left_after(R"(--history 'Suite, No. 1' --history '12" single' --exclude '"a","b"')"),
              UnorderedElementsAre("a,b", R"("Heroes")"));

  const std::string listed = R"( --history '"Suite, No. 1","12"" single",a')";
  EXPECT_EQ(json_of(recommend_ + listed + R"( --actions '"seen, liked",seen,seen')")["scores"],
            json_of(recommend_ + " --user 'Bach, J.'")["scores"]);
  EXPECT_NE(json_of(recommend_ + " --history a --actions 'seen, liked'")["scores"],
            json_of(recommend_ + " --history a --actions seen")["scores"]);

  const json ranked = json_of(
      R"(rank run --device cpu --history a --candidates 'Suite, No. 1' --candidates '"a,b",b')");
  EXPECT_EQ(ranked["items"], json({"Suite, No. 1", "a,b", "b"}));
  EXPECT_TRUE(ranked["unknown_items"].empty());

  expect_failure(recommend_ + " --history a,b", 2, "both an ID and a list of IDs");
  expect_failure(recommend_ + R"( --history a --exclude '"a,b')", 2, "--exclude has");
  expect_failure(recommend_ + " --history ,", 2, "--history has an empty ID");
}

TEST_F(SavedRun, IdsCannotDriveTheTerminal) {
  folder_.write("log.csv", "user,item\nu\a,a\nu\a,b\nu\a,c\nv,\x1b[2J\n");
  train();
  EXPECT_THAT(output_of(recommend_ + " --user 'u\a'"), HasSubstr("u?\n   1. ?[2J"));
}

TEST_F(SavedRun, IdsComeBackAsTheyWereSpelt) {
  folder_.write("log.csv", "user,item\n007,0\n007,5\n007,05\n7,1000000000000\n7,é\n7,0\n");
  train();
  EXPECT_THAT(json_of(recommend_ + " --user 007")["items"].get<Strings>(),
              ::testing::UnorderedElementsAre("1000000000000", "é"));
  EXPECT_THAT(json_of(recommend_ + " --user 7")["items"].get<Strings>(),
              ::testing::UnorderedElementsAre("5", "05"));
}

}  // namespace
}  // namespace hastu::test
