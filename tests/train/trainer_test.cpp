#include "train/trainer.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/error.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST_F(Training, StoppingAfterEveryStepChangesNothing) {
  train_in("unbroken", small_run());
  EXPECT_EQ(train_step_by_step("broken", small_run()), 3 * 5);
  EXPECT_EQ(latest_test("unbroken"), latest_test("broken"));
  expect_same_model("unbroken", "broken");
}

TEST_F(Training, EvaluationsAndCheckpointsChangeNothing) {
  train_in("often", small_run({"TrainerArgs.ckpt_save_interval_seconds=0"}));
  train_in("seldom", small_run({"TrainerArgs.eval_interval_epochs=0"}));
  EXPECT_FALSE(load("seldom").state.finished[1].measurement);
  EXPECT_EQ(latest_test("often"), latest_test("seldom"));
  expect_same_model("often", "seldom");
}

TEST_F(Training, AFinishedRunCanBeMadeLongerButNotShorter) {
  train_in("unbroken", small_run());
  train_in("longer", small_run({"TrainerArgs.num_epochs=2"}));
  train_in("longer", load("longer", {"TrainerArgs.num_epochs=3"}));
  EXPECT_TRUE(train_in("longer", load("longer")).finished);
  expect_same_model("unbroken", "longer");
  EXPECT_THROW(load("longer", {"TrainerArgs.num_epochs=2"}), InputError);
}

TEST_F(Training, ResumingNamesWhatDiffers) {
  train_in("run", small_run());
  EXPECT_THAT([&] { load("run", {"NetworkArgs.hidden_size=32"}); },
              ThrowsMessage<InputError>(HasSubstr("NetworkArgs.hidden_size from 16 to 32")));
  data::Interactions log = small_run().log;
  check_same_log(load("run"), log, "same.csv");
  ++log.times.back();
  EXPECT_THAT([&] { check_same_log(load("run"), log, "edited.csv"); },
              ThrowsMessage<InputError>(
                  AllOf(HasSubstr("edited.csv"), HasSubstr("times"), HasSubstr("--from"))));
}

TEST_F(Training, DivergenceKeepsTheLastGoodCheckpoint) {
  train_in("run", small_run());
  train_in("copy", small_run());
  EXPECT_THAT(
      [&] {
        train_in("run",
                 load("run", {"TrainerArgs.num_epochs=9", "OptimizerArgs.learning_rate=1e38"}));
      },
      ThrowsMessage<Error>(AllOf(HasSubstr("not finite"), HasSubstr("OptimizerArgs.learning_rate"),
                                 HasSubstr("the end of epoch 3"))));
  expect_same_model("run", "copy");
}

TEST_F(Training, AnOverflowInTheVeryLastStepIsNotSaved) {
  const Overrides one_step{"TrainerArgs.num_epochs=1", "TrainerArgs.train_batch_size=1000000",
                           "OptimizerArgs.learning_rate=1e30"};
  EXPECT_THAT([&] { train_in("run", small_run(one_step)); },
              ThrowsMessage<Error>(HasSubstr("not finite after step 1")));
  EXPECT_FALSE(fs::exists(scratch_ / "run"));
}

TEST_F(Training, AModelThatDoesNotFitGetsAdviceAndOverwritesNothing) {
  train_in("run", small_run());
  const Overrides huge{"NetworkArgs.hidden_size=65536", "NetworkArgs.num_attention_heads=1024",
                       "NetworkArgs.kv_channels=128"};
  EXPECT_THAT([&] { train_in("run", small_run(huge), never, IfOccupied::kOverwrite); },
              ThrowsMessage<OutOfMemory>(HasSubstr("NetworkArgs.hidden_size (65536)")));
  EXPECT_EQ(load("run").state.epochs(), 3);
}

TEST_F(Training, TwoTrainersCannotShareAFolder) {
  const store::RunFolder first(scratch_ / "run", IfOccupied::kRefuse);
  EXPECT_THAT([&] { train_in("run", small_run()); },
              ThrowsMessage<InputError>(HasSubstr("another hastu is training")));
  EXPECT_TRUE(fs::exists(scratch_ / "run"));
}

TEST_F(Training, StepsSetTheIntervalsAndTheEnd) {
  const Overrides steps{"TrainerArgs.log_interval=3", "TrainerArgs.eval_interval=4",
                        "TrainerArgs.eval_interval_epochs=0"};
  train_in("run", small_run(steps + Overrides{"TrainerArgs.max_train_iters=7"}));
  const store::TrainerState state = load("run").state;
  std::vector<std::pair<int64_t, bool>> intervals;
  int64_t tokens = 0;
  for (const store::Record& interval : state.intervals) {
    intervals.emplace_back(interval.step, interval.measurement.has_value());
    tokens += interval.tokens;
  }
  EXPECT_EQ(intervals, (decltype(intervals){{3, false}, {4, true}, {6, false}, {7, true}}));
  EXPECT_EQ(tokens, state.finished[0].tokens + state.current.tokens);
  EXPECT_EQ(state.position(), "step 7, in epoch 2");
  EXPECT_THAT(notes_, HasSubstr("step 6  loss"));
  EXPECT_EQ(std::ranges::count(read_text(scratch_ / "run/steps.jsonl", 1 << 20), '\n'), 4);

  EXPECT_THROW(load("run", {"TrainerArgs.max_train_iters=6"}), InputError);
  train_in("run", load("run", {"TrainerArgs.max_train_iters=15"}));
  train_in("unbroken", small_run());
  expect_same_model("run", "unbroken");
}

TEST_F(Training, AnEvaluationThatIsCutShortLeavesTrainingAlone) {
  train_in("whole", ranking_run());
  const Result cut =
      train_in("cut", ranking_run({"TrainerArgs.eval_interval=1", "TrainerArgs.max_eval_iters=2",
                                   "TrainerArgs.eval_batch_size=5"}));
  EXPECT_THAT(cut.text, AllOf(HasSubstr("of 10 users"), HasSubstr("max_eval_iters")));
  expect_same_model("whole", "cut");
}

TEST_F(Training, TheBatchSizeOfEvaluationChangesNoMetric) {
  const Overrides all{"TrainerArgs.max_eval_iters=1000"};
  train_in("small", ranking_run(all + Overrides{"TrainerArgs.eval_batch_size=1"}));
  train_in("large", ranking_run(all + Overrides{"TrainerArgs.eval_batch_size=37"}));
  EXPECT_EQ(latest_test("small"), latest_test("large"));
  EXPECT_EQ(evaluate(stored("small"), Device::cpu()).model->test, latest_test("small"));
}

TEST_F(Training, AnEmptyPartOfTheSplitIsNamed) {
  const auto expect_refused = [&](const std::string& fault, const Overrides& overrides) {
    EXPECT_THAT([&] { train_in("run", small_run(overrides)); },
                ThrowsMessage<InputError>(AllOf(HasSubstr(fault), HasSubstr("test_from"))));
  };
  expect_refused("nothing to train on", {"DatasetArgs.split=by_time", "DatasetArgs.test_from=0"});
  expect_refused("nothing to test",
                 {"DatasetArgs.split=by_time", "DatasetArgs.test_from=9000000000"});
}

// With shuffled labels the validation figure soon stops rising.
const Overrides kImpatient{"TrainerArgs.num_epochs=50", "TrainerArgs.early_stopping_patience=2",
                           "DatasetArgs.shuffle_labels=True"};

TEST_F(Training, StopsEarlyAndKeepsTheBestModel) {
  const Result result = train_in("run", ranking_run(kImpatient));
  EXPECT_TRUE(result.finished);
  EXPECT_THAT(result.text, HasSubstr("stopped early"));
  const store::TrainerState last = load("run").state;
  ASSERT_EQ(last.epochs(), last.best->epoch + 2);
  for (const store::Record& epoch : last.finished) {
    EXPECT_LE(store::mean_of(epoch.measurement->validation->auc),
              store::mean_of(last.best->measurement.validation->auc));
  }

  const store::StoredModel best = stored("run");
  EXPECT_TRUE(best.is_best());
  EXPECT_EQ(best.state.steps, last.best->step);
  EXPECT_EQ(evaluate(best, Device::cpu()).model, last.best->measurement);

  train_in("run", load("run"));
  EXPECT_EQ(load("run").state.steps, last.steps);
  train_in("run", load("run", {"TrainerArgs.early_stopping_patience=3"}));
  EXPECT_GT(load("run").state.steps, last.steps);
}

TEST_F(Training, TheBestModelSurvivesStopsAndAKillBeforeItsSecondName) {
  train_in("unbroken", ranking_run(kImpatient));
  const int64_t best_step = load("unbroken").state.best->step;
  for (bool finished = train_in("broken", ranking_run(kImpatient), at_once).finished; !finished;) {
    if (load("broken").state.steps == best_step) fs::remove(scratch_ / "broken/best.safetensors");
    finished = train_in("broken", load("broken"), at_once).finished;
  }
  expect_same_model("unbroken", "broken");
  const store::StoredModel best = stored("broken");
  EXPECT_EQ(best.state.steps, best_step);
  EXPECT_TRUE(best.tables(model::Use::kTraining) ==
              stored("unbroken").tables(model::Use::kTraining));

  train_in("broken", ranking_run(), never, IfOccupied::kOverwrite);
  EXPECT_FALSE(stored("broken").is_best());
}

}  // namespace
}  // namespace hastu::train
