// The models of tests/stored, which every later version must open. They were made from synthetic
// logs, and the figures here are what the hastu that wrote each one printed.
#include "cli/command.h"

namespace hastu::test {
namespace {

using nlohmann::json;

class Stored : public Command {
 protected:
  void SetUp() override {}

  void copy_as_run(const std::string& name) const {
    std::filesystem::copy(HASTU_SOURCE_DIR "/tests/stored/" + name, folder_ / "run");
  }

  void expect_scores(const std::string& query, const std::vector<float>& expected) const {
    const json answer = json_of(query + " --device cpu");
    std::vector<float> scores;
    for (const json& of_item : answer["scores"]) {
      for (const float score : of_item) scores.push_back(score);
    }
    EXPECT_LT(max_difference(scores, expected), 1e-5) << answer;
  }

  void expect_export_to_agree(const std::string& query) const {
    output_of("export run --out model");
    EXPECT_EQ(json_of(query + " --device cpu model"), json_of(query + " --device cpu run"));
  }

  // For one epoch more, after which the run has the latest format of checkpoints.
  void expect_to_resume(int epochs, double loss) const {
    const json metrics =
        json_of("train --device cpu --out run --resume --epochs " + std::to_string(epochs));
    EXPECT_NEAR(metrics["history"][epochs - 1]["loss"], loss, 1e-4);
    EXPECT_EQ(metrics["evaluations"], epochs);
    EXPECT_EQ(test_metrics(), metrics["test"]);
  }

  json test_metrics() const { return json_of("eval run --device cpu")["test"]; }
};

TEST_F(Stored, RetrievalRun1) {
  copy_as_run("retrieval_run_1");
  EXPECT_EQ(json_of("recommend run --device cpu --user 1 --top 3")["items"],
            json({"opera-8", "blues-11", "opera-11"}));
  expect_scores("recommend run --user 1 --top 3", {0.72977173F, 0.57462305F, 0.55464065F});
  expect_scores("recommend run --history opera-8,opera-1 --top 3",
                {0.7058358F, 0.7046855F, 0.69859666F});
  EXPECT_DOUBLE_EQ(test_metrics()["mrr"], 0.033446459539136886);
  expect_export_to_agree("recommend --history opera-8,opera-1");
  expect_to_resume(3, 6.5763016);
}

TEST_F(Stored, RankingRun2) {
  copy_as_run("ranking_run_2");
  expect_scores("rank run --user u3 --candidates i0,i1,new",
                {0.695229F, 0.17986153F, 0.31983003F, 0.22760373F, 0.40998167F, 0.32092005F});
  EXPECT_LT(max_difference(test_metrics()["log_loss"], {0.46299269F, 0.59971604F}), 1e-5);
  expect_export_to_agree("rank --history i0,i1 --actions 1,3 --contexts region=r1 --candidates i2");
  expect_to_resume(7, 0.98780507);
}

TEST_F(Stored, RankingRun3) {
  copy_as_run("ranking_run_3");
  expect_scores("rank run --user u3 --candidates i0,i1,new",
                {0.09237291F, 0.07737147F, 0.3169704F});
  EXPECT_NEAR(test_metrics()["log_loss"][0], 0.34954517, 1e-5);
  expect_export_to_agree("rank --history i0,i1 --actions 1,3 --contexts town=t1 --candidates i2");
  expect_to_resume(7, 0.38268536);
}

// With baskets, repeats and counted signals.
TEST_F(Stored, StagedRun3) {
  copy_as_run("staged_run_3");
  EXPECT_EQ(json_of("recommend run --device cpu --user u3 --top 3")["items"],
            json({"i3", "i1", "i2"}));
  expect_scores("recommend run --user u3 --top 3", {0.42341352F, 0.4108217F, 0.4104045F});
  EXPECT_DOUBLE_EQ(test_metrics()["mrr"], 0.6690476190476192);
  expect_export_to_agree("recommend --history i0,i1,i4 --times 5,9,9");
  const json resumed = json_of("train --device cpu --out run --resume --epochs 4");
  EXPECT_EQ(resumed["epochs"], 4);
  EXPECT_EQ(test_metrics(), resumed["test"]);
}

// With a table of items, events' details and trends, after one update.
TEST_F(Stored, UpdatedRun4) {
  copy_as_run("updated_run_4");
  const std::string query = "recommend run --user u3 --top 3 --where shelf==s1";
  EXPECT_EQ(json_of(query + " --device cpu")["items"], json({"i16", "i19", "i13"}));
  expect_scores(query, {0.40545136F, 0.38605338F, 0.13126977F});
  EXPECT_EQ(json_of("events run --all --out all.csv")["events"], 1524);
  EXPECT_THAT(read("all.csv"), ::testing::HasSubstr("u3,fresh,1700090200,buy,d1"));
  output_of("train --from run --data all.csv --out next --epochs 1 --device cpu");
}

TEST_F(Stored, ExportedModel1) {
  copy_as_run("exported_model_1");
  const std::string query =
      "recommend --top 3 --history i0,i1,i4 --times 100,700,2000 --actions 1,2,5 --contexts "
      "town=t1";
  EXPECT_EQ(json_of(query + " --device cpu run")["items"], json({"i5", "i10", "i7"}));
  expect_scores(query + " run", {0.5980472F, 0.5161427F, 0.50545007F});
  expect_export_to_agree(query);
}

TEST_F(Stored, ExportedModel2) {
  copy_as_run("exported_model_2");
  const std::string query =
      "recommend --top 3 --history i14,i15 --times 1700090000,1700090100 --actions "
      "'view|d0,buy|d1'";
  EXPECT_EQ(json_of(query + " --device cpu run")["items"], json({"i15", "i16", "i14"}));
  expect_scores(query + " run", {0.4768414F, 0.46753335F, 0.46265587F});
  expect_export_to_agree(query);
}

}  // namespace
}  // namespace hastu::test
