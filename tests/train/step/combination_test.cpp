// Training of the models that combine scopes, storages, biases and losses.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "core/error.h"
#include "data/log/id_key.h"
#include "infer/window_scorer.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "model/plain_rig.h"
#include "support/fixtures.h"
#include "train/step/probe.h"

namespace hastu::train {
namespace {

using namespace model;
using namespace test;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(CombinedLearner, GradientsMatchFiniteDifferences) {
  for (auto [name, task] : combined_tasks()) {
    SCOPED_TRACE(name);
    task.model.layers = 1 + task.model.long_history.late_layers;
    expect_true_gradients(task.model, task.steps);
  }
}

TEST(CombinedLearner, RefusesNegativesThatATableCannotGive) {
  const data::Interactions log = featured_log(15, {12});
  const auto refuses = [&](const ModelConfig& config, StepConfig steps, const char* reason) {
    steps.batch_size = 1;
    EXPECT_THAT([&] { const Training training(Device::cpu(), config, steps, log); },
                ThrowsMessage<InputError>(HasSubstr(reason)));
  };
  refuses(retrieval_combinations().at("dense items among dynamic features"),
          {.negatives_from = Negatives::kBatch}, "need a dynamic table of items");

  ModelConfig evicting = retrieval_combinations().at("dynamic items alone");
  ModelConfig admitting = evicting;
  evicting.schema.features[0].table.holds_every_key = false;
  admitting.schema.features[0].table.config.admission_threshold = 2;
  for (const ModelConfig& config : {evicting, admitting}) {
    refuses(config, {}, "holds every item");
    refuses(config, {.loss = Loss::kFullSoftmax}, "holds every item");
  }
}

using CombinedLearning = OnDevice;
INSTANTIATE_TEST_SUITE_P(, CombinedLearning, kEachKernel, path_name);

double plain_full_softmax(const Model& model, const data::Interactions& log,
                          std::span<const Window> windows) {
  const double temperature = model.config().temperature;
  double sum = 0;
  int predictions = 0;
  for (const Window& window : windows) {
    const std::vector<float> all = plain_scores(model, log, window);
    for (int64_t event = 0; event < window.length; ++event, ++predictions) {
      const auto scores = std::span(all).subspan(event * log.item_count(), log.item_count());
      double denominator = 0;
      for (const float score : scores) denominator += std::exp(score / temperature);
      sum += std::log(denominator) - scores[log.items[window.first + event + 1]] / temperature;
    }
  }
  return sum / predictions;
}

// The batch lacks some of the catalogue's items.
TEST_P(CombinedLearning, TheFullSoftmaxFollowsThePlainFormulas) {
  const data::Interactions log = featured_log(45, {40, 12, 1, 7});
  for (auto [name, config] : retrieval_combinations()) {
    config.input_dropout = config.layer_dropout = 0;
    const std::vector<Window> windows = whole_windows(log, config);
    const auto batch = std::span(windows).subspan(1);
    Training training(device(), config, {.batch_size = 3, .loss = Loss::kFullSoftmax}, log);
    enliven(training.model, log);
    const double expected = plain_full_softmax(training.model, log, batch);
    EXPECT_NEAR(training.epoch(0, batch), expected, device().is_cuda() ? 1e-2 : 1e-5) << name;
  }
}

// A window that predicts little has its last layer computed for those rows alone.
TEST_P(CombinedLearning, LongHistoriesFollowThePlainFormulas) {
  const data::Interactions log = featured_log(45, {140, 12, 1, 7});
  const double tolerance = device().is_cuda() ? 3e-2 : 1e-5;
  for (auto [name, config] : long_history_combinations()) {
    SCOPED_TRACE(name);
    config.input_dropout = config.layer_dropout = 0;
    std::vector<Window> windows = whole_windows(log, config);
    Training training(device(), config, {.batch_size = 4, .loss = Loss::kFullSoftmax}, log);
    enliven(training.model, log);
    if (!config.ranking) {
      const double expected = plain_full_softmax(training.model, log, windows);
      EXPECT_NEAR(training.epoch(0, windows), expected, tolerance);
      continue;
    }
    infer::WindowScorer scorer(training.model, log.item_ids);
    for (int round = 0; round < 2; ++round) {
      std::vector<float> expected;
      for (const Window& window : windows) {
        std::ranges::copy(plain_logits(training.model, log, window), std::back_inserter(expected));
      }
      EXPECT_LE(max_difference(scorer.logits(training.events, windows), expected), tolerance);
      for (Window& window : windows) window.unscored = std::max(window.unscored, window.length - 1);
    }
  }
}

// The rows of the dynamic table of items, which are by key, in the order of the log's items.
NamedArrays as_dense(NamedArrays arrays, const Model& model, const data::Interactions& log) {
  const std::vector<int64_t> keys = model.export_tables().at("item").keys;
  const std::vector<float> rows = arrays.extract("table item").mapped().values;
  const int width = model.config().width;
  NamedArray& dense = arrays["item_embedding.weight"] = {{log.item_count(), width}};
  for (const int64_t key : data::keys_of(log.item_ids)) {
    const auto row = rows.begin() + (std::ranges::find(keys, key) - keys.begin()) * width;
    dense.values.insert(dense.values.end(), row, row + width);
  }
  return arrays;
}

TEST_P(CombinedLearning, StorageChangesNeitherTheLossNorTheGradients) {
  const data::Interactions log = featured_log(45, {40, 12, 1, 7});
  for (const char* loss : {"; catalogue", "; full"}) {
    SCOPED_TRACE(loss);
    auto [config, steps] =
        combined_tasks().at(std::string("dynamic items among dense features") + loss);
    steps.batch_size = 3;
    const std::vector<Window> windows = whole_windows(log, config);
    const auto batch = std::span(windows).subspan(1);
    Probe dynamic(device(), config, log, steps);
    config.schema.features[0] = dense_feature("item");
    Probe dense(device(), config, log, steps);
    dense.weights = as_dense(dynamic.weights, dynamic.training.model, log);

    EXPECT_NEAR(dynamic.loss_at(dynamic.weights, batch), dense.loss_at(dense.weights, batch), 1e-5);
    expect_near(as_dense(dynamic.gradients(), dynamic.training.model, log), dense.gradients(),
                device().is_cuda() ? 1e-2 : 1e-5);  // a GPU's atomics add in any order
  }
}

TEST_P(CombinedLearning, ATinyLogIsMemorised) {
  const data::Interactions log = featured_log(2000, std::vector(8, 6));
  for (auto [name, task] : combined_tasks()) {
    SCOPED_TRACE(name);
    ModelConfig& config = task.model;
    config.max_history = 7;
    config.layers = 1 + config.long_history.late_layers;
    config.temperature = 0.05F;
    config.input_dropout = config.layer_dropout = 0;
    for (Feature& feature : config.schema.features) {
      feature.table.config.optimizer = embedding::Optimizer::kAdam;
    }
    task.steps.batch_size = 8;
    task.steps.learning_rate = 0.01F;
    const std::vector<Window> windows = whole_windows(log, config);
    Training training(device(), config, task.steps, log);
    for (int epoch = 0; epoch < 150; ++epoch) training.epoch(epoch, windows);

    infer::WindowScorer scorer(training.model, log.item_ids);
    if (!config.ranking) {
      EXPECT_EQ(target_ranks(scorer, training.events, log, windows), std::vector(8 * 6, 1));
      continue;
    }
    std::vector<int32_t> labels;
    for (const Window& window : windows) {
      const auto first = log.labels.begin() + window.first;
      labels.insert(labels.end(), first + window.unscored,
                    first + window.length + window.candidates);
    }
    const std::vector<float> logits = scorer.logits(training.events, windows);
    std::vector<int32_t> guesses(logits.size() / 3);
    for (size_t at = 0; at < logits.size(); ++at) guesses[at / 3] |= int{logits[at] > 0} << at % 3;
    EXPECT_EQ(guesses, labels);
  }
}

using CombinedLearningOnGpu = OnDevice;
INSTANTIATE_TEST_SUITE_P(, CombinedLearningOnGpu, testing::Values("sm80", "sm90"), path_name);

TEST_P(CombinedLearningOnGpu, LossAndGradientsMatchTheCpus) {
  for (auto [name, task] : combined_tasks()) {
    SCOPED_TRACE(name);
    for (const Precision precision : {Precision::kBfloat16, Precision::kFloat16}) {
      // The probe shifts an MLP's activations clear of ReLU's kink, and bf16 then keeps too few
      // bits of its inputs to tell a fault from rounding.
      if (precision == Precision::kBfloat16 && task.model.schema.item_width > 0) continue;
      task.model.precision = precision;
      expect_the_cpus_gradients(device(), task.model, task.steps);
    }
  }
}

// These are wide enough for cuBLASLt, and for SiLU's derivative to be fused into other kernels.
TEST_P(CombinedLearningOnGpu, WideLayersOnLongHistoriesMatchTheCpus) {
  for (auto [name, config] : long_history_combinations()) {
    for (const auto& [width, heads, head_dim] : {std::array{64, 1, 128}, std::array{128, 1, 256}}) {
      SCOPED_TRACE(name + ", width " + std::to_string(width));
      config.width = width;
      config.heads = heads;
      config.head_dim = head_dim;
      config.variant = Variant::kNvidia;
      config.precision = Precision::kFloat16;
      config.position_bias = false;
      config.time_bias = TimeBias::kNone;
      expect_the_cpus_gradients(device(), config, {.loss = Loss::kFullSoftmax});
    }
  }
}

}  // namespace
}  // namespace hastu::train
