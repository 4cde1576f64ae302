#include "train/shuffle.h"

#include <algorithm>
#include <cmath>

#include "core/random.h"

namespace hastu::train {
namespace {

// Apart from the model's streams.
constexpr uint64_t kEpochStream = 0x73687566666c65;  // "shuffle"
constexpr uint64_t kLabelStream = 0x6c6162656c73;    // "labels"
constexpr uint64_t kLengthStream = 0x6c656e677468;   // "length"

template <class T>
void permute(std::vector<T>& values, RandomKey key) {
  for (auto count = static_cast<uint32_t>(values.size()); count > 1; --count) {
    std::swap(values[count - 1], values[key.below(count, count)]);
  }
}

}  // namespace

std::vector<model::Window> shuffled(std::vector<model::Window> windows, uint64_t seed, int epoch) {
  permute(windows, RandomKey(seed).child(kEpochStream).child(epoch));
  return windows;
}

void cut_at_random(std::span<model::Window> windows, const model::ModelConfig& config, double alpha,
                   int epoch) {
  const RandomKey key = RandomKey(config.seed).child(kLengthStream).child(epoch);
  const double pairs = std::pow(config.max_history, alpha);
  const auto kept = static_cast<int32_t>(std::sqrt(pairs));
  for (model::Window& window : windows) {
    const int32_t cut = window.length - kept;
    if (cut <= 0 || key.uniform(window.first) < pairs / window.length / window.length) continue;
    window.first += cut;
    window.length = kept;
    window.unscored = std::max(window.unscored - cut, 0);
  }
}

void shuffle_labels(data::Interactions& log, uint64_t seed) {
  const RandomKey key = RandomKey(seed).child(kLabelStream);
  permute(log.labels, key);
  if (log.actions) permute(log.actions->values, key);
  for (data::Feature& detail : log.details) permute(detail.values, key);
}

}  // namespace hastu::train
