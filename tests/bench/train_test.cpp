#include <sstream>

#include "bench/loss_timing.h"
#include "bench/train_report.h"
#include "bench/train_timing.h"
#include "core/error.h"
#include "support/fixtures.h"

namespace hastu::bench {
namespace {

Workload small(const std::string& name, int steps) {
  return synthetic_workload(
      workload_config(name, {"TrainerArgs.train_batch_size=4", "NetworkArgs.num_layers=1",
                             "NetworkArgs.hidden_size=128", "NetworkArgs.num_attention_heads=1",
                             "NetworkArgs.kv_channels=32", "NetworkArgs.num_position_buckets=64",
                             "events/FeatureArgs.max_sequence_length=12"}),
      steps);
}

TEST(TrainWorkload, FixedIsThePublishedStep) {
  const Workload work = synthetic_workload(workload_config("fixed", {}), 1);
  ASSERT_EQ(work.windows.size(), 32);
  for (const model::Window& window : work.windows) {
    EXPECT_EQ(tokens_in(work.config.model, window), 4099);
  }
  EXPECT_NEAR(training_flops(work.config.model, work.windows), 63.89e12, 0.005e12);
}

TEST(TrainWorkload, ZipfKeepsItsShortestAndLongestSequences) {
  const Workload work = synthetic_workload(workload_config("zipf", {}), 2);
  ASSERT_EQ(work.windows.size(), 64);
  const auto [shortest, longest] = std::ranges::minmax(work.windows, {}, &model::Window::length);
  EXPECT_EQ(shortest.length, 1);
  EXPECT_EQ(longest.length, 4096);
}

TEST(TrainWorkload, TakesWholeBatchesOfALogAndRefusesUnknownNames) {
  config::Config config;
  config.step.batch_size = 5;
  EXPECT_EQ(log_workload(config, small("fixed", 3).log, 1).windows.size(), 5);
  EXPECT_EQ(log_workload(config, small("fixed", 3).log, 9).windows.size(), 10);
  EXPECT_THROW(workload_config("fixd", {}), InputError);
}

TEST(TrainWorkload, HasACatalogueOfTheSizeAskedFor) {
  const Workload work = catalogue_workload({}, 70'001, 2);
  EXPECT_EQ(work.config.model.schema.item().values, 70'001);
  EXPECT_EQ(work.steps(), 2);
  EXPECT_LT(std::ranges::max(work.log.items), 70'001);
}

TEST(Breakdown, ChargesEarlyStartsToTheKernelBeforeAndGapsToIdle) {
  const std::string attention = "void hastu::attention::sm90::attention_pass<F<(K)1> >(Params)";
  const Breakdown parts = break_down({{attention, 100, 700},
                                      {"nvjet_tst_128x256", 0, 400},
                                      {"memset", 900, 1000},
                                      {attention, 950, 1200}},
                                     2);
  EXPECT_DOUBLE_EQ(parts.seconds[kGemm], 200e-9);
  EXPECT_DOUBLE_EQ(parts.seconds[kAttention], 250e-9);
  EXPECT_DOUBLE_EQ(parts.seconds[kElementWise], 50e-9);
  EXPECT_DOUBLE_EQ(parts.seconds[kIdle], 100e-9);
  EXPECT_EQ(parts.kernels.at(0).name, "attention::sm90::attention_pass<F<(K)1> >");
  EXPECT_EQ(parts.kernels.at(0).calls, 1);
}

using TrainBench = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, TrainBench, test::kEachDevice, test::path_name);

TEST_P(TrainBench, TimesStepsThatLearn) {
  const TrainTiming timing = time_training(device(), small("zipf", 3));
  EXPECT_GT(timing.step_seconds, 0);
  EXPECT_GT(timing.memory_bytes, 0);
  EXPECT_LT(timing.loss, timing.first_loss);
  EXPECT_NE(timing.breakdown.has_value(), !timing.why_no_breakdown.empty());
  if (!timing.breakdown) return;
  for (const Part part : {kAttention, kGemm, kElementWise, kEmbedding}) {
    EXPECT_GT(timing.breakdown->seconds[part], 0) << kPartNames[part];
  }
}

TEST_P(TrainBench, TimesAndChecksTheLoss) {
  std::ostringstream out;
  report_loss(device(), {.rows = 9, .items = {301}, .widths = {20}}, Format::kJson, out);
  for (const char* field : {"\"items\": 301", "\"ms\"", "floor_ms"}) {
    EXPECT_NE(out.str().find(field), std::string::npos) << field;
  }
}

TEST(TrainReport, GivesItsFigures) {
  std::ostringstream out;
  report_training(Device::cpu(), "small", small("fixed", 1), Format::kJson, out);
  for (const char* field :
       {"\"tokens_per_step\": 108", "step_ms", "floor_ms", "tflops", "peak_memory_gib"}) {
    EXPECT_NE(out.str().find(field), std::string::npos) << field;
  }
}

}  // namespace
}  // namespace hastu::bench
