#include "model/retrieval_rig.h"

#include <cmath>
#include <numeric>

#include "model/feature_rig.h"
#include "model/vocabulary.h"
#include "support/fixtures.h"

namespace hastu::test {

data::Interactions TinyLog::interactions(int32_t catalogue) const {
  data::Interactions log{.items = items, .times = times};
  for (int32_t item = 0; item < catalogue; ++item) log.item_ids.add("item" + std::to_string(item));
  for (const model::Window& window : windows) {
    log.user_ids.add("user" + std::to_string(log.user_count()));
    log.offsets.push_back(window.first + window.length + 1);
  }
  return log;
}

std::vector<model::Window> TinyLog::tests() const {
  std::vector<model::Window> last_only = windows;
  for (model::Window& window : last_only) window.unscored = window.length - 1;
  return last_only;
}

Training::Training(const Device& device, const model::ModelConfig& config,
                   const model::StepConfig& steps, const TinyLog& log)
    : model(device, config, model::Use::kTraining),
      events(device, config, log.interactions(config.schema.item().values)),
      learner(model, events, steps, log.windows) {}

Training::Training(const Device& device, const model::ModelConfig& config,
                   const model::StepConfig& steps, const data::Interactions& log)
    : model(device, fitted(config, log), model::Use::kTraining),
      events(device, model.config(), log),
      learner(model, events, steps, whole_windows(log, model.config())) {}

double Training::epoch(int64_t number, std::span<const model::Window> windows) {
  learner.begin_epoch(number, windows);
  int64_t tokens = 0;
  while (learner.steps_left() > 0) tokens += learner.queue_step();
  const train::Progress progress = learner.progress();
  EXPECT_EQ(progress.tokens, tokens);
  return progress.loss_sum / static_cast<double>(tokens);
}

store::OptimizerState state_of(const model::Model& model, const train::Learner& learner) {
  store::OptimizerState state = learner.export_state();
  state.first_moments = model.export_arrays(model.device(), learner.first_moments());
  state.second_moments = model.export_arrays(model.device(), learner.second_moments());
  return state;
}

TinyLog random_log(int32_t items, const std::vector<int>& lengths) {
  TinyLog log;
  for (const int length : lengths) {
    const auto user = static_cast<int32_t>(log.windows.size());
    log.windows.push_back({.first = std::ssize(log.items), .length = length, .sample = user});
    int64_t time = 1'700'000'000;
    for (int event = 0; event <= length; ++event) {
      const RandomKey key = RandomKey(user).child(event);
      time += key.below(0, 1U << key.below(1, 21));
      log.items.push_back(static_cast<int32_t>(key.below(2, items)));
      log.times.push_back(time);
    }
  }
  return log;
}

model::Schema dense_items(int32_t count) {
  return {.features = {{.name = "item", .values = count}}};
}

model::ModelConfig fitted(model::ModelConfig config, const data::Interactions& log) {
  for (model::Feature& feature : config.schema.features) {
    feature.values = model::column_of(log, feature).ids.size();
  }
  return config;
}

model::ModelConfig smooth_config() {
  return {.schema = dense_items(45),
          .max_history = 150,
          .positions = 155,
          .width = 20,
          .heads = 2,
          .head_dim = 11,
          .time_bias = model::TimeBias::kNextEvent,
          .norm_epsilon = 1e-2F,
          .temperature = 0.25F};
}

NamedArrays lively_weights(const model::ModelConfig& config) {
  NamedArrays weights =
      collected(model::Model(Device::cpu(), config, model::Use::kInference).export_weights());
  uint64_t seed = 0;
  for (auto& [name, array] : weights) {
    const bool is_matrix = array.shape.size() > 1;
    array.values = random_values(array.values.size(), ++seed, is_matrix ? 0.25F : 0.5F);
  }
  return weights;
}

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void expect_near(const NamedArrays& found, const NamedArrays& expected, double relative_error) {
  for (const auto& [name, array] : expected) {
    std::vector<float> error = found.at(name).values;
    for (size_t at = 0; at < error.size(); ++at) error[at] -= array.values[at];
    EXPECT_LE(std::sqrt(dot(error, error)),
              relative_error * std::sqrt(dot(array.values, array.values)))
        << name;
  }
}

void expect_slopes(const NamedArrays& weights, const NamedArrays& gradients,
                   const std::function<double(const NamedArrays&)>& loss_of) {
  for (const auto& [name, gradient] : gradients) {
    // Along the gradient, which tests its length, and along a random direction, its bearing.
    ASSERT_GT(dot(gradient.values, gradient.values), 0) << name;
    for (const auto& direction : {gradient.values, random_values(gradient.values.size(), 5)}) {
      constexpr double kStep = 0.01;
      const double unit = 1 / std::sqrt(dot(direction, direction));
      const auto loss_at = [&, name = name](double step) {
        NamedArrays moved = weights;
        for (size_t at = 0; at < direction.size(); ++at) {
          moved[name].values[at] += static_cast<float>(step * unit * direction[at]);
        }
        return loss_of(moved);
      };
      const double slope = unit * dot(gradient.values, direction);
      constexpr double kRoundingOfLoss = 3e-7;
      // Two central differences, combined so that the loss's third derivative cancels.
      const auto central = [&](double step) {
        return (loss_at(step) - loss_at(-step)) / (2 * step);
      };
      EXPECT_NEAR((4 * central(kStep) - central(2 * kStep)) / 3, slope,
                  2e-3 * std::abs(slope) + kRoundingOfLoss / kStep)
          << name;
    }
  }
}

}  // namespace hastu::test
