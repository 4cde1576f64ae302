#include "model/shares.h"

#include <algorithm>

namespace hastu::model {
namespace {

// A replica that has the short windows needs more of them. An unused sequence costs next to
// nothing.
constexpr int64_t kSequencesOverMean = 4;

std::vector<parallel::Sequence> costs_of(const ModelConfig& config,
                                         std::span<const Window> windows) {
  std::vector<parallel::Sequence> costs(windows.size());
  std::ranges::transform(windows, costs.begin(),
                         [&](const Window& window) { return cost_of(config, window); });
  return costs;
}

}  // namespace

// In operations for each column of the heads. Forward, a token meets five matrices and a pair of
// tokens two products; backward, those cost 2 and 2.5 times as much again.
parallel::Sequence cost_of(const ModelConfig& config, const Window& window) {
  const int64_t history = config.layout().history_tokens(window.length);
  const int64_t tokens = history + window.candidates;
  const double pairs =
      static_cast<double>(history + 1) * (static_cast<double>(history) / 2 + window.candidates);
  return {tokens, 3 * 10.0 * config.width * static_cast<double>(tokens) + 3.5 * 4 * pairs};
}

int32_t predictions_of(std::span<const Window> windows) {
  int64_t count = 0;
  for (const Window& window : windows) {
    count += int64_t{window.length} - window.unscored + window.candidates;
  }
  return static_cast<int32_t>(count);
}

parallel::Room room_for(const ModelConfig& config, int batch_size, int replicas) {
  const int64_t mean = ceil_div(int64_t{batch_size}, replicas);
  return {.sequences = std::min<int64_t>(batch_size, kSequencesOverMean * mean),
          .tokens = mean * config.max_tokens()};
}

std::vector<Window> own_share(const Model& model, std::span<const Window> batch,
                              BatchShape limits) {
  if (model.mesh() == nullptr) return {batch.begin(), batch.end()};
  const parallel::Axis& replicas = model.mesh()->replicas;
  const std::vector<int> takers = parallel::balance(
      costs_of(model.config(), batch), replicas.size(), {limits.sequences, limits.rows});
  std::vector<Window> own;
  for (size_t index = 0; index < batch.size(); ++index) {
    if (takers[index] == replicas.rank()) own.push_back(batch[index]);
  }
  return own;
}

std::span<const Window> own_run(const Model& model, std::span<const Window> windows) {
  if (model.mesh() == nullptr || model.item_shard().count > 1) return windows;
  const parallel::Axis& replicas = model.mesh()->replicas;
  const std::vector<size_t> cuts =
      parallel::cut_evenly(costs_of(model.config(), windows), replicas.size());
  return windows.subspan(cuts[replicas.rank()], cuts[replicas.rank() + 1] - cuts[replicas.rank()]);
}

}  // namespace hastu::model
