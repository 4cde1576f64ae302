// Ranks and best items, from rows of scores.
//
// `scores` is F32 [rows, items], with any row stride. Arrays are in the device's memory.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/tensor.h"

namespace hastu::ops {

inline constexpr float kRemovedScore = -INFINITY;

// The entries [first, first + count) of a list of items.
struct ItemRun {
  int64_t first;
  int64_t count;
};

// Gives the items of runs[row] the score kRemovedScore in that row.
void remove_items(const Device& device, const Tensor& scores, const int32_t* items,
                  const ItemRun* runs);

// One of the scores.
struct Cell {
  int32_t row;
  int32_t item;
};

// Between some cells and a list of their scores, in either direction.
struct CellCopy {
  float* scores;
  int64_t stride;
  const Cell* cells;
  float* list;
  bool to_list;

  HASTU_HOST_DEVICE void operator()(int64_t index) const {
    float& score = scores[cells[index].row * stride + cells[index].item];
    (to_list ? list[index] : score) = to_list ? score : list[index];
  }
};
void copy_cells(const Device& device, const CellCopy& copy, int64_t count);

// The rank of a target that was removed, or whose score is not a number.
inline constexpr int32_t kMissed = INT32_MAX;

// ranks[n] is the number of items in its row that targets[n] does not beat, itself included: ties
// and NaNs count against it.
void rank_targets(const Device& device, const Tensor& scores, const Cell* targets, int64_t count,
                  int32_t* ranks);

// A score and an item in one integer, which is larger for the better score and, among equal
// scores, for the lower item. A NaN is above every number, so that it cannot go unseen.
struct ScoredItem {
  uint64_t order;

  HASTU_HOST_DEVICE static ScoredItem of(float score, int32_t item) {
    const auto bits = std::bit_cast<uint32_t>(score == 0 ? 0.0F : score);  // -0 ties with 0
    const uint32_t rising = score < 0 ? ~bits : bits | kSign;
    return {uint64_t{rising} << 32 | ~static_cast<uint32_t>(item)};
  }
  int32_t item() const { return static_cast<int32_t>(~order); }
  float score() const {
    const auto rising = static_cast<uint32_t>(order >> 32);
    return std::bit_cast<float>((rising & kSign) != 0 ? rising ^ kSign : ~rising);
  }

  static constexpr uint32_t kSign = 1U << 31;
};

// Writes each row's `count` best to best[row * count ...], in no order. `count` is 1 to items.
void select_top_k(const Device& device, const Tensor& scores, int count, ScoredItem* best);

namespace gpu {
void copy_cells(const Device& device, const CellCopy& copy, int64_t count);
void remove_items(const Device& device, const Tensor& scores, const int32_t* items,
                  const ItemRun* runs);
void rank_targets(const Device& device, const Tensor& scores, const Cell* targets, int64_t count,
                  int32_t* ranks);
void select_top_k(const Device& device, const Tensor& scores, int count, ScoredItem* best);
}  // namespace gpu

}  // namespace hastu::ops
