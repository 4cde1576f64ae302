#include "train/step/probe.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "model/feature_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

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

model::StepConfig by_whole_gradients(model::StepConfig steps) {
  steps.optimizer = model::DenseOptimizer::kSgd;
  steps.learning_rate = 1;
  return steps;
}

}  // namespace

Probe::Probe(const Device& device, const model::ModelConfig& config, const data::Interactions& log,
             const model::StepConfig& steps)
    : training(device, config, by_whole_gradients(steps), log) {
  enliven(training.model, log);
  weights = all_weights(training.model);
  for (const char* mlp : {"item_mlp", "context_mlp", "head"}) avoid_kinks(weights, mlp);
}

double Probe::loss_at(const NamedArrays& at, std::span<const model::Window> windows) {
  set_all_weights(training.model, at);
  return training.epoch(0, windows);
}

NamedArrays Probe::gradients() const {
  NamedArrays moves = all_weights(training.model);
  for (auto& [name, array] : moves) {
    std::ranges::transform(weights.at(name).values, array.values, array.values.begin(),
                           std::minus<>());
  }
  return moves;
}

void expect_true_gradients(model::ModelConfig config, model::StepConfig steps) {
  config.max_history = 13;
  steps.batch_size = 4;
  const data::Interactions log = featured_log(15, {12, 1, 7});
  const std::vector<model::Window> windows = whole_windows(log, config);
  Probe probe(Device::cpu(), config, log, steps);
  probe.loss_at(probe.weights, windows);
  expect_slopes(probe.weights, probe.gradients(),
                [&](const NamedArrays& at) { return probe.loss_at(at, windows); });
}

data::Interactions log_of_many_shapes(int32_t items) {
  return featured_log(items, {150, 150, 150, 150, 1, 64, 65, 9, 3, 70, 60, 7, 100, 20});
}

void expect_the_cpus_gradients(const Device& device, const model::ModelConfig& config,
                               model::StepConfig steps) {
  steps.batch_size = 4;
  const data::Interactions log = log_of_many_shapes(300);
  const std::vector<model::Window> windows = whole_windows(log, config);
  Probe gpu(device, config, log, steps);
  Probe cpu(Device::cpu(), config, log, steps);
  store::OptimizerState state = state_of(gpu.training.model, gpu.training.learner);
  state.loss_scale = 1024;  // which cannot overflow here
  gpu.training.learner.import_state(state);
  for (size_t first = 0; first < windows.size(); first += 4) {
    SCOPED_TRACE(testing::Message() << "precision " << static_cast<int>(config.precision)
                                    << ", windows from " << first);
    const auto batch =
        std::span(windows).subspan(first, std::min<size_t>(4, windows.size() - first));
    EXPECT_NEAR(gpu.loss_at(gpu.weights, batch), cpu.loss_at(cpu.weights, batch), 1e-2);
    expect_near(gpu.gradients(), cpu.gradients(), 0.05);
  }
}

}  // namespace hastu::test
