// The sizes that a batch is computed with. Each may be more than the batch needs.
#pragma once

#include <algorithm>
#include <compare>

#include "model/config.h"

namespace hastu::model {

struct BatchShape {
  int sequences = 0;
  int rows = 0;
  int predictions = 0;
  // With dynamic tables: the most distinct ones that there can be.
  int items = 0;
  int actions = 0;

  auto operator<=>(const BatchShape&) const = default;
};

// The most keys, repeats included, that the sequences and rows of `shape` can have.
inline int action_keys(const ModelConfig& config, BatchShape shape) {
  return config.tokens_per_event() > 1 ? shape.rows / 2 : 0;
}
inline int item_keys(const ModelConfig& config, BatchShape shape) {
  if (!config.features) return 0;
  const int64_t tail = config.ranking ? config.ranking->max_candidates : 1;
  return static_cast<int>(std::min(shape.rows / config.tokens_per_event() + tail * shape.sequences,
                                   int64_t{shape.rows} + shape.sequences));
}

// `shape` for keys that may all differ.
inline BatchShape with_any_keys(const ModelConfig& config, BatchShape shape) {
  shape.items = item_keys(config, shape);
  shape.actions = action_keys(config, shape);
  return shape;
}

}  // namespace hastu::model
