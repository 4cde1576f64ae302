// The mask, as one lane sees it in one tile.
#pragma once

#include "attention/gpu/fragment.cuh"
#include "attention/gpu/params.h"

namespace hastu::attention::gpu {

// Which of a lane's scores the mask keeps: a word for each of its rows, a bit a slot.
struct FragmentMask {
  bool partial = false;  // if not, it keeps them all
  uint32_t kept[2] = {};

  template <Pass kPass>
  __device__ __forceinline__ static FragmentMask causal(FragmentPlace place) {
    FragmentMask mask{true};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Interval seen = place.tile.causal_columns_of(kPass, place.row + lane_row(half));
      mask.kept[half] = rows_are_queries(kPass) ? slots_before(seen.end, place.column)
                                                : slots_within(seen, place.column);
    }
    return mask;
  }

  // For a tile of kColumns that may be partial. The whole warp calls it.
  template <Pass kPass, int kColumns>
  __device__ __forceinline__ static FragmentMask at(FragmentPlace place, const PassParams& params) {
    const MaskRule& rule = params.mask;
    if (place.tile.only_causal(kPass, rule, {place.row, place.row + kFragmentRows}, place.column)) {
      return causal<kPass>(place);
    }
    if (takes_key_intervals(kPass) && params.intervals.bounds != nullptr) {
      if constexpr (rows_are_queries(kPass)) {
        return of_query_rows(place, params.intervals);
      } else {
        return of_key_rows<kColumns>(place, params.intervals);
      }
    }
    FragmentMask mask{true};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Intervals seen = place.tile.columns_of(kPass, rule, place.row + lane_row(half));
      mask.kept[half] =
          slots_within(seen.first, place.column) | slots_within(seen.second, place.column);
      if (!rows_are_queries(kPass)) mask.kept[half] |= slots_within(seen.third, place.column);
    }
    return mask;
  }

  template <class Scores>
  __device__ __forceinline__ void apply(Scores& scores, float masked_score) const {
    static_assert(kSlotsOf<Scores> <= 32, "a row's slots must fit in a word");
    if (!partial) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int slot = 0; slot < kSlotsOf<Scores>; ++slot) {
        if ((kept[half] >> slot & 1) == 0) scores(value_index(half, slot)) = masked_score;
      }
    }
  }

 private:
  // Calls visit(which, keys) for each of a caller's key intervals, of the queries `first` (0) and
  // `first + step` (1).
  template <class Visitor>
  __device__ __forceinline__ static void for_each_interval(const WorkTile& tile,
                                                           const KeyIntervals& intervals, int first,
                                                           int step, Visitor visit) {
#pragma unroll 1
    for (int index = 0; index < intervals.count(); ++index) {
      visit(0, intervals.at(tile, first, index));
      visit(1, intervals.at(tile, first + step, index));
    }
  }

  __device__ __forceinline__ static FragmentMask of_query_rows(FragmentPlace place,
                                                               const KeyIntervals& intervals) {
    FragmentMask mask{true};
    for_each_interval(
        place.tile, intervals, place.row + lane_row(0), 8,
        [&](int half, Interval keys) { mask.kept[half] |= slots_within(keys, place.column); });
    return mask;
  }

  // Intervals belong to queries, which are the columns here. So each lane works out a pair of
  // columns for all 16 rows, as bit 2 row + column, and then collects its own scores' bits.
  template <int kColumns>
  __device__ __forceinline__ static FragmentMask of_key_rows(FragmentPlace place,
                                                             const KeyIntervals& intervals) {
    static_assert(kColumns <= 2 * kWarpSize);
    const auto rows_before = [&](int key) {
      return __funnelshift_lc(~0U, 0, 2U * max(key - place.row, 0));
    };
    uint32_t pair = 0;
    for_each_interval(
        place.tile, intervals, place.column + 2 * lane_index(), 1, [&](int column, Interval keys) {
          pair |= rows_before(keys.end) & ~rows_before(keys.begin) & 0x55555555U << column;
        });
    uint32_t both_rows = 0;
#pragma unroll
    for (int slot = 0; slot < kColumns / 4; slot += 2) {
      const uint32_t rows = __shfl_sync(~0U, pair, lane_column(slot) / 2);
      both_rows |= (rows >> 2 * lane_row(0) & 0x00030003U) << slot;
    }
    return {true, {both_rows & 0xffff, both_rows >> 16}};
  }
};

}  // namespace hastu::attention::gpu
