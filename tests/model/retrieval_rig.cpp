#include "model/retrieval_rig.h"

#include "support/fixtures.h"

namespace hastu::test {

model::Query TinyLog::query_of(const model::Window& window) const {
  return {.items = std::span(items).subspan(window.first, window.length),
          .times = std::span(times).subspan(window.first, window.length),
          .query_time = times[window.first + window.length]};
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

model::ModelConfig smooth_config() {
  return {.items = 45,
          .max_history = 150,
          .positions = 155,
          .width = 20,
          .heads = 2,
          .head_dim = 11,
          .time_bias = model::TimeBias::kNextEvent,
          .norm_epsilon = 1e-2F,
          .temperature = 0.25F};
}

model::NamedArrays lively_weights(const model::ModelConfig& config) {
  model::NamedArrays weights =
      model::Model(Device::cpu(), config, model::Use::kInference).export_weights();
  uint64_t seed = 0;
  for (auto& [name, array] : weights) {
    const bool is_matrix = array.shape.size() > 1;
    array.values = random_values(array.values.size(), ++seed, is_matrix ? 0.25F : 0.5F);
  }
  return weights;
}

}  // namespace hastu::test
