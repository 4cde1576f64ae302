// Ranking through the command: train, eval and rank, and the ways to name a config and its data.
#include <fmt/format.h>

#include "cli/command.h"

namespace hastu::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Rank : public Command {
 protected:
  // An item's rating is 5 if its number is odd, and otherwise 1 or 2.
  static std::string ratings(int first_user, int first_item) {
    std::string text = "user,item,time,rating,never\n";
    for (int user = first_user; user < first_user + 40; ++user) {
      for (int event = 0; event < 12; ++event) {
        const int item = first_item + (user * 7 + event * 3) % 20;
        text += fmt::format("u{},{:03},{},{},0\n", user, item, 1'700'000'000 + event,
                            item % 2 == 1 ? 5 : 1 + user % 2);
      }
    }
    return text;
  }

  void SetUp() override {
    folder_.write("ratings.csv", ratings(0, 0));
    folder_.write("newer.csv", ratings(30, 10));
    folder_.write("ranking.gin", R"(
TrainerArgs.recipe = "fixed"
TrainerArgs.num_epochs = 8
TrainerArgs.train_batch_size = 8
DatasetArgs.columns = "label=rating>=4+never,action=rating"
DatasetArgs.max_history_seqlen = 8
DatasetArgs.max_num_candidates = 3
NetworkArgs.num_layers = 1
NetworkArgs.hidden_size = 32
NetworkArgs.kv_channels = 32
NetworkArgs.num_position_buckets = 32
OptimizerArgs.learning_rate = 0.01
RankingArgs.prediction_head_bias = True
)");
  }

  const std::string train_ = "train ranking.gin --device cpu --data ratings.csv --out run";
  const std::string rank_ = "rank run --device cpu --user u1 --candidates ";
};

TEST_F(Rank, TrainsEvaluatesAndScoresCandidates) {
  const json trained = json_of(train_);
  EXPECT_GT(trained["test"]["auc"][0], 0.99);
  EXPECT_EQ(trained["test"]["auc"][1], nullptr);
  EXPECT_EQ(trained["baseline"]["auc"].size(), 2);
  EXPECT_EQ(trained["tables"]["item"]["size"], 20);
  EXPECT_EQ(trained["history"][7]["tables"], trained["tables"]);
  EXPECT_THAT(read("run/report.html"), HasSubstr("AUC of rating&#62;=4"));
  EXPECT_EQ(json_of("eval run --device cpu")["test"], trained["test"]);
  EXPECT_THAT(output_of("eval run --device cpu"), HasSubstr("undefined"));
  EXPECT_EQ(json_of("eval run --device cpu --data newer.csv")["protocol"]["unknown"]["items"], 10);

  const Outcome outcome = run(rank_ + "002,007,7,004,009 --json");
  const json ranked = json::parse(outcome.out);
  EXPECT_EQ(ranked["user"], "u1");
  EXPECT_EQ(ranked["outputs"], json({"rating>=4", "never"}));
  EXPECT_EQ(ranked["items"], json({"002", "007", "7", "004", "009"}));
  EXPECT_EQ(ranked["scores"][0].size(), 2);
  EXPECT_LT(ranked["scores"][0][0], 0.5);
  EXPECT_GT(ranked["scores"][1][0], 0.5);
  EXPECT_EQ(ranked["unknown_items"], json({"7"}));
  EXPECT_THAT(outcome.err, HasSubstr(R"("7" is unknown)"));
  EXPECT_THAT(output_of(rank_ + "002,007"), HasSubstr("1. 007"));
  EXPECT_THAT(output_of(rank_ + "'\x1b[2J'"), HasSubstr("1. ?[2J"));

  expect_failure("rank run --device cpu --user nobody --candidates 002", 2,
                 R"("nobody" is not in)");
  expect_failure("rank run --device cpu --user u1", 2, "--candidates");
  expect_failure("recommend run --device cpu --user u1", 2, "hastu rank");
  expect_failure("eval run --device cpu --include-seen", 2, "ranking model");
  expect_failure("eval run --device cpu --data newer.csv --columns label=never,action=rating", 2,
                 "the model predicts");
}

TEST_F(Rank, TakesAHistoryAndAnyNumberOfCandidates) {
  output_of(train_ + " --epochs 1");
  const json by_user = json_of(rank_ + "002,007,004")["scores"];
  const json by_history = json_of(
      "rank run --device cpu --candidates 002,007,004 --history 019,002,005,008,011,014,017,000 "
      "--actions 5,2,5,2,5,2,5,2");
  EXPECT_EQ(by_history["scores"], by_user);

  std::string many = "002,007,004";
  for (int copies = 1; copies < 1400; ++copies) many += ",002,007,004";
  const json scores = json_of(rank_ + many)["scores"];
  ASSERT_EQ(scores.size(), 4200);
  for (size_t place = 0; place < scores.size(); ++place) {
    ASSERT_LT(max_difference(scores[place], by_user[place % 3]), 1e-6) << place;
  }
}

TEST_F(Rank, AMultiClassHeadGivesAProbabilityAClass) {
  EXPECT_EQ(json_of(train_ + " --columns label=rating,action=none")["protocol"]["classes"], 6);
  const json scores = json_of(rank_ + "007")["scores"][0];
  EXPECT_EQ(scores.size(), 6);
  EXPECT_GT(scores[5], 0.5);
}

TEST_F(Rank, CannotGoOnFromARetrievalModel) {
  output_of("train --device cpu --data ratings.csv --out run --epochs 1" + kSmall);
  const std::string refusal = "run holds a retrieval model, and a ranking model cannot go on";
  expect_failure("train ranking.gin --device cpu --data newer.csv --from run --out next", 2,
                 refusal);
  expect_failure(train_ + " --resume", 2, refusal);
}

TEST_F(Rank, PlainRetrievalSaysThatItIgnoresLabelsAndNeedsNoneLater) {
  const std::string train =
      "train --device cpu --data ratings.csv --out run --overwrite --epochs 1" + kSmall;
  const std::string note = "to use them, add --set RankingArgs.num_tasks=1";
  EXPECT_THAT(run(train).err, ::testing::Not(HasSubstr(note)));
  EXPECT_THAT(run(train + " --columns 'label=rating>=4,context=never'").err, HasSubstr(note));
  folder_.write("bare.csv", "user,item,time\nnew,001,1700000000\nnew,002,1700000001\n");
  EXPECT_EQ(json_of("recommend run --device cpu --all --data bare.csv")["user"], "new");

  folder_.write("later.csv", "user,item,time\nnew,001,1\nnew,002,2\nnew,003,3\nnew,004,4\n");
  EXPECT_TRUE(json_of("eval run --device cpu --data later.csv").contains("test"));
  EXPECT_EQ(json_of("train --device cpu --from run --data later.csv --out next")["epochs"], 1);
}

TEST_F(Rank, CommandsUseTheBestModelAndSaySo) {
  const json trained =
      json_of(train_ + " --epochs 100 --set TrainerArgs.early_stopping_patience=2");
  EXPECT_EQ(trained["stopped_early"], true);
  EXPECT_EQ(trained["test"], trained["history"].back()["test"]);
  const json evaluated = json_of("eval run --device cpu");
  EXPECT_EQ(evaluated["checkpoint"], "best");
  EXPECT_EQ(evaluated["epochs"], trained["epochs"].get<int>() - 2);
  EXPECT_EQ(evaluated["test"], trained["best"]["test"]);
  EXPECT_EQ(evaluated["validation"], trained["best"]["validation"]);
  EXPECT_THAT(run(rank_ + "002").err, HasSubstr("the best model"));
}

TEST_F(Rank, GoesOnFromARunWithNewUsersAndItems) {
  output_of(train_);
  const std::string checkpoint = read("run/checkpoint.safetensors");
  expect_failure("train --device cpu --out run --resume --data newer.csv", 2, "--from");
  expect_failure("train --device cpu --from run --out run --overwrite --data newer.csv", 2,
                 "another --out");
  const json next = json_of("train --device cpu --from run --data newer.csv --out next --epochs 2");
  EXPECT_EQ(next["tables"]["item"]["size"], 30);
  EXPECT_TRUE(read("run/checkpoint.safetensors") == checkpoint);
  const json ranked = json_of("rank next --device cpu --user u69 --candidates 001,029,028");
  EXPECT_TRUE(ranked["unknown_items"].empty());
  EXPECT_GT(ranked["scores"][1][0], ranked["scores"][2][0]);

  EXPECT_EQ(json_of("train --device cpu --data newer.csv --out same --resume --epochs 2 "
                    "--set TrainerArgs.ckpt_load_dir=run")["test"],
            next["test"]);
}

TEST_F(Rank, ASyntheticConfigNeedsNoDataAndStoresNoModelUnasked) {
  folder_.write("synthetic.gin", R"(
TrainerArgs.train_batch_size = 4
TrainerArgs.eval_batch_size = 4
TrainerArgs.max_train_iters = 6
TrainerArgs.max_eval_iters = 1
TrainerArgs.log_interval = 2
TrainerArgs.profile = True
FeatureArgs.feature_names = ["item"]
FeatureArgs.max_sequence_length = 8
DynamicEmbeddingArgs.feature_names = ["item"]
DynamicEmbeddingArgs.table_name = "items"
DynamicEmbeddingArgs.item_vocab_size_or_capacity = 100
BenchmarkDatasetArgs.feature_args = [@FeatureArgs()]
BenchmarkDatasetArgs.embedding_args = [@DynamicEmbeddingArgs()]
BenchmarkDatasetArgs.item_feature_name = "item"
BenchmarkDatasetArgs.contextual_feature_names = []
NetworkArgs.hidden_size = 16
NetworkArgs.kv_channels = 16
NetworkArgs.num_position_buckets = 8
RankingArgs.prediction_head_arch = [1]
)");
  const std::string train = "--gin-config-file synthetic.gin --device cpu";
  const Outcome outcome = run(train);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("TrainerArgs.profile has no effect"));
  EXPECT_EQ(json::parse(read("checkpoints/metrics.json"))["step_history"].size(), 3);
  EXPECT_FALSE(exists("checkpoints/checkpoint.safetensors"));

  expect_failure("train " + train, 2, "--overwrite");
  expect_failure(train + " --overwrite --data ratings.csv", 2, "synthetic");
  output_of(train + " --overwrite --set TrainerArgs.ckpt_save_interval=4");
  EXPECT_EQ(json_of("eval checkpoints --device cpu")["steps"], 4);
}

TEST_F(Rank, ANamedDataSetThatIsAbsentSaysHowToGetIt) {
  expect_failure("train --device cpu --set DatasetArgs.dataset_name=ml-1m", 2,
                 "hastu data fetch ml-1m");
  EXPECT_FALSE(exists("checkpoints"));
}

TEST_F(Rank, AGpuTrainsAModelThatRanksAlikeOnTheCpu) {
  if (run("eval nowhere").err.find("--device cpu") != std::string::npos) {
    GTEST_SKIP() << "there is no GPU";
  }
  for (const std::string type : {"bfloat16", "float16"}) {
    const json trained = json_of(
        "train ranking.gin --data ratings.csv --out run --overwrite "
        "--set NetworkArgs.dtype_str=" +
        type);
    EXPECT_GT(trained["test"]["auc"][0], 0.99) << type;
    EXPECT_NEAR(json_of("rank run --user u1 --candidates 002,007")["scores"][1][0],
                json_of(rank_ + "007")["scores"][0][0], 0.02);
    EXPECT_GT(json_of("train --out run --resume --epochs 9")["test"]["auc"][0], 0.99) << type;
  }
}

}  // namespace
}  // namespace hastu::test
