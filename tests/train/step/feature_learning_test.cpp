// Training of NVIDIA's models, whose tables are all dynamic.
#include <memory>
#include <optional>

#include "core/error.h"
#include "infer/responder.h"
#include "infer/window_scorer.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "support/fixtures.h"
#include "train/step/probe.h"

namespace hastu::train {
namespace {

using namespace model;
using namespace test;

constexpr StepConfig kBatchNegatives{
    .batch_size = 2, .negatives = 40, .negatives_from = Negatives::kBatch};

TEST(FeatureLearner, GradientsMatchFiniteDifferences) {
  for (const auto& [recipe, config] : feature_recipes()) {
    SCOPED_TRACE(recipe);
    expect_true_gradients(config, kBatchNegatives);
  }
}

TEST(FeatureLearner, RefusesLabelsThatTheHeadLacks) {
  data::Interactions log = featured_log(15, {12});
  const ModelConfig config = feature_recipes().at("classes");
  log.labels[3] = 8;
  EXPECT_THROW(Training(Device::cpu(), config, {}, log), InputError);
  log.labels.clear();
  EXPECT_THROW(Training(Device::cpu(), config, {}, log), InputError);
}

using FeatureLearning = OnDevice;
INSTANTIATE_TEST_SUITE_P(, FeatureLearning, kEachKernel, path_name);

TEST_P(FeatureLearning, ATinyLogIsMemorisedByRetrieval) {
  ModelConfig config = feature_recipes().at("retrieval");
  config.temperature = 0.05F;
  config.input_dropout = config.layer_dropout = 0;
  config.schema.features[0].table.config.optimizer = embedding::Optimizer::kAdam;
  const data::Interactions log = featured_log(2000, std::vector(8, 6));
  const std::vector<Window> windows = whole_windows(log, config);
  Training training(device(), config,
                    {.batch_size = 8, .negatives_from = Negatives::kBatch, .learning_rate = 0.01F},
                    log);
  for (int epoch = 0; epoch < 100; ++epoch) training.epoch(epoch, windows);
  infer::WindowScorer scorer(training.model, log.item_ids);
  EXPECT_EQ(target_ranks(scorer, training.events, log, windows), std::vector(8 * 6, 1));

  auto served = std::make_unique<Model>(device(), training.model.config(), Use::kInference);
  served->import_weights(training.model.export_weights());
  served->import_tables(training.model.export_tables());
  infer::Responder responder({std::move(served), vocabulary_of(log)}, {.top = log.item_count()});
  const std::vector requests{request_for(config, log, windows[0])};
  EXPECT_EQ(responder.answer(infer::Action::kRecommend, requests)[0].items[0],
            log.item_ids[log.items_of(0).back()]);
}

TEST_P(FeatureLearning, AnOverflowSkipsTheStepAndHalvesTheScale) {
  ModelConfig config = feature_recipes().at("classes");
  config.precision = Precision::kFloat16;
  const data::Interactions log = featured_log(45, {30, 5});
  const std::vector<Window> windows = whole_windows(log, config);
  Probe probe(device(), config, log, kBatchNegatives);
  probe.loss_at(probe.weights, windows);
  const NamedArrays gradients = probe.gradients();

  store::OptimizerState state = state_of(probe.training.model, probe.training.learner);
  state.steps = 0;
  state.loss_scale = device().is_cuda() ? 0x1p30F : 0x1p127F;
  probe.training.learner.import_state(state);
  probe.loss_at(probe.weights, windows);
  if (device().is_cuda()) {  // fp32 may hold even that
    EXPECT_EQ(probe.training.learner.export_state().loss_scale, 0x1p29F);
    expect_near(all_weights(probe.training.model), probe.weights, 0);
  }
  for (int tries = 0; tries < 30 && probe.training.learner.export_state().steps == 0; ++tries) {
    probe.loss_at(probe.weights, windows);
  }
  expect_near(probe.gradients(), gradients, 0.01);
}

using FeatureLearningOnGpu = OnDevice;
INSTANTIATE_TEST_SUITE_P(, FeatureLearningOnGpu, testing::Values("sm80", "sm90"), path_name);

TEST_P(FeatureLearningOnGpu, LossAndGradientsMatchTheCpus) {
  for (auto [recipe, config] : feature_recipes()) {
    SCOPED_TRACE(recipe);
    for (const Precision precision : {Precision::kBfloat16, Precision::kFloat16}) {
      config.precision = precision;
      expect_the_cpus_gradients(device(), config, kBatchNegatives);
    }
  }
}

TEST_P(FeatureLearningOnGpu, TablesOverTheirBudgetTrainToTheSameResult) {
  const data::Interactions log = log_of_many_shapes(900);
  const auto trained = [&](std::optional<int64_t> gpu_bytes, bool prefetch) {
    ModelConfig config = feature_recipes().at("candidates");
    config.schema.features[0].table.config.capacity = 600;  // so some are evicted
    config.schema.features[0].table.config.gpu_bytes = gpu_bytes;
    Training training(device(), config,
                      {.batch_size = 2,
                       .optimizer = DenseOptimizer::kSgd,
                       .learning_rate = 0.05F,
                       .prefetch = prefetch},
                      log);
    for (int epoch = 0; epoch < 3; ++epoch) training.epoch(epoch, whole_windows(log, config));
    EXPECT_GT(training.model.table_counts().at("item").evicted, 0);
    return all_weights(training.model);
  };
  const NamedArrays fitting = trained(std::nullopt, true);
  for (const bool prefetch : {false, true}) {
    for (const int64_t bytes : {0, 4000}) expect_near(trained(bytes, prefetch), fitting, 0.02);
  }
}

}  // namespace
}  // namespace hastu::train
