// A GPU's scoring of the catalogue. Vectors are dense BF16 [rows, a multiple of 8].
#pragma once

#include <cstdint>

#include "core/device.h"
#include "core/tensor.h"
#include "ops/topk/topk.h"

namespace hastu::infer {

// Below any score, so that an item which the model lacks comes after all that it knows.
inline constexpr float kUnknownItemScore = -2;

using Pair = ops::Cell;  // its row is a user, and its item is negative for an unknown one

// Removes the scores of the items that are not in their rows' bitmaps.
struct Forbid {
  float* scores;
  int64_t stride, items;
  const uint32_t* const* allowed;

  HASTU_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t row = index / items, item = index % items;
    if (allowed[row] != nullptr && (allowed[row][item / 32] >> item % 32 & 1) == 0) {
      scores[row * stride + item] = ops::kRemovedScore;
    }
  }
};

namespace gpu {

inline constexpr int kMostFusedTop = 128;

// Finds each user's best items as it scores them, so that no score is written to memory.
struct Search {
  Tensor users, catalogue;
  int32_t items;
  const float* priors;             // [items], added to the products; or null
  const int32_t* tops;             // [users], from 0 to kMostFusedTop
  const ops::ItemRun* exclusions;  // [users], into `excluded`
  const int32_t* excluded;
  const uint32_t* const* allowed;  // [users]: bitmaps, or null for every item
  ops::ScoredItem* partial;        // scratch: [partial_entries()]
  // [users, kMostFusedTop], in no order. If too few items are left, the rest have the order 0.
  ops::ScoredItem* best;
};
int64_t partial_entries(const Device& device, int most_users);
void search(const Device& device, const Search& search);

void remove_forbidden(const Device& device, const Forbid& forbid, int64_t scores);

void score_pairs(const Device& device, const Tensor& users, const Tensor& catalogue,
                 const Pair* pairs, int64_t count, float* scores);

}  // namespace gpu
}  // namespace hastu::infer
