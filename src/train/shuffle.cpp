#include "train/shuffle.h"

#include "core/random.h"

namespace hastu::train {
namespace {

// Apart from the model's streams.
constexpr uint64_t kEpochStream = 0x73687566666c65;  // "shuffle"
constexpr uint64_t kLabelStream = 0x6c6162656c73;    // "labels"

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

void shuffle_labels(data::Interactions& log, uint64_t seed) {
  const RandomKey key = RandomKey(seed).child(kLabelStream);
  permute(log.labels, key);
  if (log.actions) permute(log.actions->values, key);
  for (data::Feature& detail : log.details) permute(detail.values, key);
}

}  // namespace hastu::train
