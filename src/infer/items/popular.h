// The answer for someone of whom nothing is known: the items with the most events.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "infer/pass/query.h"
#include "infer/score/item_index.h"

namespace hastu::infer {

class PopularItems {
 public:
  explicit PopularItems(std::span<const float> events);  // by item

  // The first that the query allows, each with its share of all events. An item with none comes
  // last. The catalogue has `rows`.
  Scores best_for(const Query& query, int32_t rows) const;

 private:
  std::vector<int32_t> order_;
  std::vector<float> shares_;
};

}  // namespace hastu::infer
