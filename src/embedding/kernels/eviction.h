// Chooses exactly the keys of lowest score in a full directory, by radix selection.
//
// That takes several passes, so they run over a shortlist: all slots whose score was at most some
// ceiling when it was made. No other slot can get under the ceiling, since scores only grow and new
// keys take the slots of victims. So the list serves until too few of its slots are still under it.
#pragma once

#include <cmath>

#include "embedding/kernels/directory.h"

namespace hastu::embedding {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;

// No score is above these.
struct ScoreBounds {
  int64_t frequency;
  int64_t now;  // the last use of the keys of this batch
};

// The slots of `list`, or all if it is null, that were last used before `spared_from`.
struct Candidates {
  const int32_t* list;
  int32_t items;
  int64_t spared_from;

  HASTU_HOST_DEVICE int32_t slot(const Directory& directory, int32_t item) const {
    const int32_t slot = list == nullptr ? item : list[item];
    return directory.last_uses[slot] < spared_from ? slot : kNone;
  }

  HASTU_HOST_DEVICE bool at_most(const Directory& directory, int32_t item,
                                 const Score& score) const {
    const int32_t candidate = slot(directory, item);
    return candidate != kNone && directory.scores_at_most(candidate, score);
  }
};

// The score that exactly `count` candidates are at or under. Each pass finds one digit of it.
template <class Grid>
HASTU_HOST_DEVICE Score radix_select(Grid& grid, const Directory& directory,
                                     const Candidates& candidates, int32_t count,
                                     const ScoreBounds& bounds, int32_t* histogram) {
  enum Field { kFrequency, kLastUse, kHash };
  constexpr uint64_t kAll = ~uint64_t{0};
  Score score{0, kAll, kAll};
  for (int field = directory.by_frequency ? kFrequency : kLastUse;; ++field) {
    const uint64_t bound = field == kHash      ? kAll
                           : field == kLastUse ? bounds.now
                                               : bounds.frequency;
    int shift = 0;
    while (bound >> shift >= kDigits) shift += kDigitBits;

    for (uint64_t settled = 0; shift >= 0; shift -= kDigitBits) {
      const auto digit_of = [&](int32_t item) -> int32_t {
        const int32_t slot = candidates.slot(directory, item);
        if (slot == kNone) return kNone;
        uint64_t value = directory.scored_frequency(slot);
        if (field > kFrequency) {
          if (value != score.frequency) return kNone;
          value = directory.last_uses[slot];
        }
        if (field > kLastUse) {
          if (value != score.last_use) return kNone;
          value = hash_of(directory.keys[slot]);
        }
        value >>= shift;
        return value >> kDigitBits == settled ? static_cast<int32_t>(value % kDigits) : kNone;
      };
      grid.for_each(kDigits, [&](int32_t digit) { histogram[digit] = 0; });
      grid.histogram(candidates.items, digit_of, histogram);

      int digit = 0;
      while (digit < kDigits - 1 && histogram[digit] < count) count -= histogram[digit++];
      const bool exact = histogram[digit] == count;
      grid.sync();

      settled = settled << kDigitBits | digit;
      const uint64_t highest = settled << shift | ((uint64_t{1} << shift) - 1);
      if (field == kFrequency) score.frequency = highest;
      if (field == kLastUse) score.last_use = highest;
      if (field == kHash) score.hash = highest;
      if (exact || (field == kHash && shift == 0)) return score;
    }
  }
}

// Candidates that include the `count` victims. `kept` slots hold keys of this batch.
template <class Grid>
HASTU_HOST_DEVICE Candidates shortlist(Grid& grid, const Directory& directory, int32_t count,
                                       int32_t kept, const ScoreBounds& bounds,
                                       int32_t* histogram) {
  const Candidates listed{directory.shortlist, directory.state->shortlist_size, bounds.now};
  int32_t usable = grid.select(
      listed.items,
      [&](int32_t item) {
        return listed.at_most(directory, item, directory.state->shortlist_ceiling);
      },
      [](int32_t, int32_t) {});
  if (usable >= count) return listed;

  if (kept + count > directory.shortlist_capacity) {
    grid.once([&] { directory.state->shortlist_size = 0; });  // victims will come from outside it
    return {nullptr, directory.capacity, bounds.now};
  }
  // This length balances the passes over the list against those that renew it.
  const auto balanced = static_cast<int32_t>(sqrtf(static_cast<float>(directory.capacity) * count));
  const int32_t length =
      kept + lesser(greater(balanced, count), directory.shortlist_capacity - kept);
  const Candidates all{nullptr, directory.capacity, INT64_MAX};
  const Score ceiling = radix_select(grid, directory, all, length, bounds, histogram);
  grid.select(
      all.items, [&](int32_t slot) { return directory.scores_at_most(slot, ceiling); },
      [&](int32_t slot, int32_t index) { directory.shortlist[index] = slot; });
  grid.once([&] {
    directory.state->shortlist_size = length;
    directory.state->shortlist_ceiling = ceiling;
  });
  return {directory.shortlist, length, bounds.now};
}

// Unlinks the `count` keys of lowest score that are not of this batch, and lists their slots.
template <class Grid>
HASTU_HOST_DEVICE void evict(Grid& grid, const Directory& directory, int32_t count, int32_t kept,
                             const ScoreBounds& bounds, int32_t* histogram, int32_t* victims) {
  const Candidates candidates = shortlist(grid, directory, count, kept, bounds, histogram);
  const Score highest = radix_select(grid, directory, candidates, count, bounds, histogram);
  grid.select(
      candidates.items, [&](int32_t item) { return candidates.at_most(directory, item, highest); },
      [&](int32_t item, int32_t index) {
        const int32_t slot = candidates.slot(directory, item);
        victims[index] = slot;
        directory.last_uses[slot] = Directory::kEvicting;
      });
  grid.for_each(count, [&](int32_t index) { directory.unlink(victims[index]); });
}

}  // namespace hastu::embedding
