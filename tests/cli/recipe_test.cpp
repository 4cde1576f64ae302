// hastu train with no settings but a size, as its reports and the other commands show it.
#include <fmt/format.h>

#include "cli/command.h"

namespace hastu::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

class Recipe : public Command {
 protected:
  // Each user goes round three items of their own.
  static std::string log_up_to(int events) {
    std::string text = "user,item,time,kind\n";
    for (int user = 0; user < 80; ++user) {
      for (int event = 0; event < events; ++event) {
        text +=
            fmt::format("u{},<i{}>,{},k{}\n", user, (user * 7 + event % 3 * (1 + user % 5)) % 40,
                        1'700'000'000 + 60 * event, event % 2);
      }
    }
    return text;
  }

  void SetUp() override { folder_.write("log.csv", log_up_to(8)); }

  const std::string train_ =
      "train --device cpu --data log.csv --out run --epochs 2 --set NetworkArgs.hidden_size=8";
};

TEST_F(Recipe, ReportsWhatItChoseAndHowItCompares) {
  fs::permissions(folder_ / "log.csv", fs::perms::owner_read | fs::perms::owner_write);
  const Outcome outcome = run(train_ + " --columns action=kind");
  EXPECT_THAT(outcome.err, HasSubstr("NetworkArgs.actions=\"sum\""));
  EXPECT_THAT(outcome.err, HasSubstr("validation NDCG@10"));
  EXPECT_THAT(outcome.out,
              ::testing::ContainsRegex("HSTU and signals.*HSTU alone.*own items.*baseline"));

  const json metrics = json::parse(read("run/metrics.json"));
  EXPECT_EQ(metrics["baselines"].size(), 4);
  EXPECT_EQ(metrics["baselines"]["own_items"]["hr@10"], 1);
  EXPECT_GT(metrics["test"]["ndcg@10"], metrics["hstu_alone"]["ndcg@10"]);
  EXPECT_EQ(metrics["history"].size(), 2);
  const json evaluated = json_of("eval run --device cpu");
  EXPECT_EQ(evaluated["checkpoint"], "tested");
  for (const char* field : {"test", "details", "hstu_alone", "baselines"})
    EXPECT_EQ(evaluated[field], metrics[field]);

  const std::string html = read("run/report.html");
  EXPECT_THAT(html, ::testing::AllOf(HasSubstr("&#60;i0&#62;"), Not(HasSubstr("<i0>")),
                                     HasSubstr("(chosen from the log)"), HasSubstr("by the log")));
  for (const char* usual : {"&#34;own_event&#34;", "&#34;none&#34;", "61"}) {
    EXPECT_THAT(html, HasSubstr(fmt::format("<td>{}</td><td></td>", usual)));
  }
  EXPECT_EQ(fs::status(folder_ / "run/report.html").permissions() & fs::perms::others_read,
            fs::perms::none);
}

TEST_F(Recipe, SaysWhenABaselineWins) {
  EXPECT_THAT(
      output_of(train_ +
                " --set NetworkArgs.counted_signals=False --set OptimizerArgs.learning_rate=0"),
      HasSubstr("A baseline wins"));
}

TEST_F(Recipe, SeenItemsAreOfferedAsInEvaluationUnlessAFlagSaysOtherwise) {
  const auto offered = [&](const std::string& flag) {
    return json_of("recommend run --device cpu --user u0 --top 40 " + flag)["items"];
  };
  output_of(train_);
  EXPECT_THAT(offered(""), Contains("<i0>"));
  EXPECT_THAT(offered("--exclude-seen"), Not(Contains("<i0>")));
  EXPECT_EQ(json_of("eval run --device cpu --exclude-seen")["test"]["hr@200"], 0);

  output_of(train_ + " --overwrite --set RetrievalArgs.eval_remove_seen=True");
  EXPECT_THAT(offered(""), Not(Contains("<i0>")));
  EXPECT_THAT(offered("--include-seen"), Contains("<i0>"));
  output_of(
      train_ +
      " --overwrite --set TrainerArgs.recipe=fixed --set RetrievalArgs.eval_remove_seen=False");
  EXPECT_THAT(offered(""), Contains("<i0>"));
}

TEST_F(Recipe, EvalScoresNoEventThatTheModelHasLearntFrom) {
  folder_.write("earlier.csv", log_up_to(7));
  folder_.write("later.csv", log_up_to(9));
  for (const std::string options :
       {"", " --columns time=none", " --set TrainerArgs.recipe=fixed"}) {
    const json metrics = json_of(train_ + " --overwrite" + options);
    expect_failure("eval run --device cpu --data earlier.csv", 2, "has learnt from every event");
    EXPECT_EQ(json_of("eval run --device cpu --data log.csv")["test"], metrics["test"]);
    const json later = json_of("eval run --device cpu --data later.csv");
    EXPECT_EQ(later["checkpoint"], "last");
    EXPECT_EQ(later["protocol"]["events"], 80);
  }
}

}  // namespace
}  // namespace hastu::test
