// Training of the models that have dynamic tables.
#include <cmath>

#include "core/error.h"
#include "model/feature_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::model {
namespace {

using namespace test;

// Keeps an MLP's first activations clear of ReLU's kink, where neither two precisions nor two steps
// agree. The next bias takes the shift out again, or it would drown the inputs.
void avoid_kinks(NamedArrays& weights, const std::string& mlp) {
  if (!weights.contains(mlp + ".1.bias")) return;
  const std::vector<float>& matrix = weights.at(mlp + ".1.weight").values;
  std::vector<float>& next = weights.at(mlp + ".1.bias").values;
  std::vector<float>& bias = weights.at(mlp + ".0.bias").values;
  for (float& value : bias) value = std::copysign(1.25F, value);
  std::ranges::fill(next, 0.0F);
  for (size_t at = 0; at < matrix.size(); ++at) {
    next[at % next.size()] -= std::max(bias[at / next.size()], 0.0F) * matrix[at];
  }
}

// Steps of SGD at rate 1, which move each weight by its gradient.
class Probe {
 public:
  Probe(const Device& device, const ModelConfig& config, const data::Interactions& log, int batch)
      : training(device, config,
                 {.batch_size = batch,
                  .negatives = 40,
                  .optimizer = DenseOptimizer::kSgd,
                  .learning_rate = 1},
                 log) {
    enliven(training.model, log);
    weights = all_weights(training.model);
    for (const char* mlp : {"item_mlp", "context_mlp", "head"}) avoid_kinks(weights, mlp);
  }

  double loss_at(const NamedArrays& at, std::span<const Window> windows) {
    set_all_weights(training.model, at);
    return training.epoch(0, windows);
  }

  NamedArrays gradients() const {  // after loss_at(weights)
    NamedArrays moves = all_weights(training.model);
    for (auto& [name, array] : moves) {
      std::ranges::transform(weights.at(name).values, array.values, array.values.begin(),
                             std::minus<>());
    }
    return moves;
  }

  Training training;
  NamedArrays weights;
};

TEST(FeatureLearner, GradientsMatchFiniteDifferences) {
  for (auto [recipe, config] : feature_recipes()) {
    SCOPED_TRACE(recipe);
    config.max_history = 13;
    const data::Interactions log = featured_log(15, {12, 1, 7});
    const std::vector<Window> windows = whole_windows(log, config);
    Probe probe(Device::cpu(), config, log, 4);
    probe.loss_at(probe.weights, windows);
    expect_slopes(probe.weights, probe.gradients(),
                  [&](const NamedArrays& at) { return probe.loss_at(at, windows); });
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

// Batches of four: full, then in smaller buckets, then an earlier graph on new data, then short.
const std::vector<int> kLengths{150, 150, 150, 150, 1, 64, 65, 9, 3, 70, 60, 7, 100, 20};

using FeatureLearning = OnDevice;
INSTANTIATE_TEST_SUITE_P(, FeatureLearning, kEachKernel, path_name);

TEST_P(FeatureLearning, ATinyLogIsMemorisedByRetrieval) {
  ModelConfig config = feature_recipes().at("retrieval");
  config.temperature = 0.05F;
  config.input_dropout = config.layer_dropout = 0;
  config.features->items.config.optimizer = embedding::Optimizer::kAdam;
  const data::Interactions log = featured_log(2000, std::vector(8, 6));
  const std::vector<Window> windows = whole_windows(log, config);
  Training training(device(), config, {.batch_size = 8, .learning_rate = 0.01F}, log);
  for (int epoch = 0; epoch < 100; ++epoch) training.epoch(epoch, windows);
  Retriever retriever(training.model, log);
  EXPECT_EQ(retriever.target_ranks(training.events, windows, Removed::kNothing),
            std::vector(8 * 6, 1));

  const std::vector<int32_t> contexts{log.contexts[0].values[0], log.contexts[1].values[0],
                                      log.contexts[2].values[0]};
  const Query query{.items = log.items_of(0).first(6),
                    .actions = std::span(log.actions->values).first(6),
                    .contexts = contexts};
  EXPECT_EQ(retriever.recommend(std::span(&query, 1), 1)[0].items[0], log.items_of(0).back());
}

TEST_P(FeatureLearning, AnOverflowSkipsTheStepAndHalvesTheScale) {
  ModelConfig config = feature_recipes().at("classes");
  config.precision = Precision::kFloat16;
  const data::Interactions log = featured_log(45, {30, 5});
  const std::vector<Window> windows = whole_windows(log, config);
  Probe probe(device(), config, log, 2);
  probe.loss_at(probe.weights, windows);
  const NamedArrays gradients = probe.gradients();

  OptimizerState state = probe.training.learner.export_state();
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
  const data::Interactions log = featured_log(300, kLengths);
  for (auto [recipe, config] : feature_recipes()) {
    for (const Precision precision : {Precision::kBfloat16, Precision::kFloat16}) {
      config.precision = precision;
      const std::vector<Window> windows = whole_windows(log, config);
      Probe gpu(device(), config, log, 4);
      Probe cpu(Device::cpu(), config, log, 4);
      OptimizerState state = gpu.training.learner.export_state();
      state.loss_scale = 1024;  // which cannot overflow here
      gpu.training.learner.import_state(state);
      for (size_t first = 0; first < windows.size(); first += 4) {
        SCOPED_TRACE(testing::Message() << recipe << ", precision " << static_cast<int>(precision)
                                        << ", windows from " << first);
        const auto batch =
            std::span(windows).subspan(first, std::min<size_t>(4, windows.size() - first));
        EXPECT_NEAR(gpu.loss_at(gpu.weights, batch), cpu.loss_at(cpu.weights, batch), 1e-2);
        expect_near(gpu.gradients(), cpu.gradients(), 0.05);
      }
    }
  }
}

TEST_P(FeatureLearningOnGpu, TablesOverTheirBudgetTrainToTheSameResult) {
  const data::Interactions log = featured_log(900, kLengths);
  const auto trained = [&](std::optional<int64_t> gpu_bytes, bool prefetch) {
    ModelConfig config = feature_recipes().at("candidates");
    config.features->items.config.capacity = 600;  // so some are evicted
    config.features->items.config.gpu_bytes = gpu_bytes;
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
}  // namespace hastu::model
