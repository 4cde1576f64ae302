// The terms in which best items and ranks are given.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/portable.h"

namespace hastu::ops {

inline constexpr float kRemovedScore = -INFINITY;

// The rank of a target that was removed, or whose score is not a number.
inline constexpr int32_t kMissed = INT32_MAX;

// The entries [first, first + count) of a list of items.
struct ItemRun {
  int64_t first;
  int64_t count;
};

// A score and an item in one integer, which is larger for the better score and, among equal
// scores, for the lower item. A NaN is above every number, so that it cannot go unseen.
struct ScoredItem {
  uint64_t order;

  HASTU_HOST_DEVICE static ScoredItem of(float score, int32_t item) {
    const auto bits = std::bit_cast<uint32_t>(score == 0 ? 0.0F : score);  // -0 ties with 0
    const uint32_t rising = score < 0 ? ~bits : bits | kSign;
    return {uint64_t{rising} << 32 | ~static_cast<uint32_t>(item)};
  }
  // Not above any item that has this score.
  HASTU_HOST_DEVICE static ScoredItem worst_with(float score) { return of(score, INT32_MAX); }

  HASTU_HOST_DEVICE int32_t item() const { return static_cast<int32_t>(~order); }
  HASTU_HOST_DEVICE float score() const {
    const auto rising = static_cast<uint32_t>(order >> 32);
    return std::bit_cast<float>((rising & kSign) != 0 ? rising ^ kSign : ~rising);
  }

  static constexpr uint32_t kSign = 1U << 31;
};

// Item i is bit i % 32 of word i / 32. A null bitmap has every item.
HASTU_HOST_DEVICE bool has_item(const uint32_t* bitmap, int32_t item) {
  return bitmap == nullptr || (bitmap[item / 32] >> item % 32 & 1) != 0;
}

}  // namespace hastu::ops
