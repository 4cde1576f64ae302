// The biases that are added to the scores: the paper's position and time tables, and a dense bias.
// bias_gradient.cuh has their gradients.
#pragma once

#include <cute/arch/copy_sm75.hpp>

#include "attention/gpu/fragment.cuh"
#include "attention/gpu/params.h"
#include "attention/time_bucket.h"

namespace hastu::attention::gpu {

// The time table in shared memory, with its last entry repeated for every later bucket.
class TimeTable {
 public:
  // Threads 0 to `threads` call it, with a barrier before the first look-up.
  __device__ void load(const BiasTables& tables, int threads) {
    if (tables.time == nullptr) return;
    for (int bucket = threadIdx.x; bucket < kReachableTimeBuckets; bucket += threads) {
      entries_[bucket] = tables.time[min(bucket, tables.time_buckets - 1)];
    }
  }
  __device__ float at(int bucket_offset) const {
    return *reinterpret_cast<const float*>(reinterpret_cast<const char*>(entries_) + bucket_offset);
  }

 private:
  float entries_[kReachableTimeBuckets];
};

// The position table's index for a score `diagonal` columns to the right of the fragment's own
// diagonal.
template <Pass kPass>
__device__ __forceinline__ int distance(const BiasTables& tables, FragmentPlace at, int diagonal) {
  const int offset = at.column - at.row + diagonal;
  const int key_minus_query = rows_are_queries(kPass) ? offset : -offset;
  const int unclamped = key_minus_query - (at.tile.keys.length - at.tile.queries.length);
  return min(max(unclamped, -tables.reach), tables.reach);
}

// The tables' bias of a warp's fragment. It has 16 kColumns scores, but far fewer diagonals and
// times. So each lane loads a few of those, and shuffles hand them to the lanes that need them.
template <Pass kPass, int kColumns>
class TableBias {
 public:
  static constexpr int kSlots = kColumns / 4;

  __device__ __forceinline__ void fetch(const BiasTables& tables, FragmentPlace at) {
    if (tables.position != nullptr) {
#pragma unroll
      for (int window = 0; window < kWindows; ++window) {
        const int diagonal = kFirstDiagonal + window * kWindowStep + lane_index();
        by_diagonal_[window] = __ldg(tables.position + distance<kPass>(tables, at, diagonal));
      }
    }
    if (tables.time == nullptr) return;
    // Rows and columns outside the sequence get the time of its last.
    const auto time_at = [&](bool of_query, int index) {
      const Span span = of_query ? at.tile.queries : at.tile.keys;
      const int32_t* times = of_query ? tables.query_times : tables.key_times;
      return __ldg(times + (span.begin + min(index, span.length - 1)));
    };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      row_times_[half] = time_at(rows_are_queries(kPass), at.row + lane_row(half));
    }
#pragma unroll
    for (int column = 0; column < kColumns; column += kWarpSize) {
      column_times_[column / kWarpSize] =
          time_at(!rows_are_queries(kPass), at.column + column + lane_index());
    }
  }

  template <class Scores>
  __device__ __forceinline__ void add_to(const BiasTables& tables, const TimeTable& time_table,
                                         Scores& scores) {
    if (tables.position != nullptr) {
      // A lane's lower row repeats its upper row's diagonals, two slots later.
#pragma unroll
      for (int slot = 0; slot < kSlots + 2; ++slot) {
        const int diagonal = lane_column(slot % kWindowSlots) - lane_row(1);
        const float bias =
            __shfl_sync(~0U, by_diagonal_[slot / kWindowSlots], diagonal - kFirstDiagonal);
        if (slot >= 2) scores(value_index(0, slot - 2)) += bias;
        if (slot < kSlots) scores(value_index(1, slot)) += bias;
      }
    }
    if (tables.time == nullptr) return;
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      const int32_t column_time = __shfl_sync(~0U, column_times_[slot / 8], lane_column(slot % 8));
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int index = value_index(half, slot);
        bucket_offsets[index] = time_bucket_offset(row_times_[half], column_time);
        scores(index) += time_table.at(bucket_offsets[index]);
      }
    }
  }

  int bucket_offsets[2 * kSlots];  // left by add_to() for the gradient

 private:
  // A window is 32 diagonals, one a lane: all that the warp needs for six consecutive slots.
  static constexpr int kFirstDiagonal = 1 - kFragmentRows;
  static constexpr int kWindowSlots = 6;
  static constexpr int kWindowStep = 4 * kWindowSlots;
  static constexpr int kWindows = ceil_div(kSlots + 2, kWindowSlots);

  float by_diagonal_[kWindows];
  int32_t row_times_[2];
  int32_t column_times_[ceil_div(kColumns, kWarpSize)];
};

// The dense bias of a warp's fragment. A lane loads pairs of keys, with one access if the layout
// allows. Where keys are the rows, the warp then transposes each 8 by 8 matrix.
template <Pass kPass, class Element, int kColumns>
class DenseBias {
 public:
  // `more_follows` guesses that the next step takes the next columns.
  __device__ __forceinline__ void fetch(const BiasPlanes& planes, FragmentPlace at,
                                        bool more_follows) {
    const int first_query = kByQuery ? at.row : at.column;
    const int first_key = kByQuery ? at.column : at.row;
    const int first_position = at.tile.keys.length - at.tile.queries.length;
    const int last = min(at.tile.keys.length, planes.size) - 1;
    const uint16_t* plane = static_cast<const uint16_t*>(planes.values) +
                            at.tile.sequence * planes.sequence_stride +
                            at.head * planes.head_stride;
    // A query past the end reads the last one's values. A key past it is masked, or never stored.
    const auto row_of = [&](int query) {
      return plane + max(min(first_position + first_query + query, last), 0) * planes.row_stride;
    };
    const auto load_each = [&](auto load) {
#pragma unroll
      for (int index = 0; index < kPairs; ++index) {
        const int down = kByQuery ? index % 2 : index / 2;
        const int right = kByQuery ? index / 2 : index % 2;
        pairs_[index] = load(row_of(lane_row(down)), lane_column(2 * right));
      }
    };
    if (planes.pairs_aligned && first_key + kKeys <= planes.size) {
      load_each([&](const uint16_t* row, int key) {
        return __ldg(reinterpret_cast<const uint32_t*>(row + first_key + key));
      });
    } else {
      load_each([&](const uint16_t* row, int key) {
        const uint16_t* left = row + min(first_key + key, last);
        return __ldg(left) | uint32_t{__ldg(left + (first_key + key < last ? 1 : 0))} << 16;
      });
    }

    // The next step's values are 32-byte sectors, and each lane asks for a few.
#pragma unroll
    for (int first = 0; more_follows && first < kColumns; first += kWarpSize) {
      const int sector = first + lane_index();
      const int query = kByQuery ? sector % kFragmentRows : kColumns + sector;
      const int key = kByQuery ? kColumns + sector / kFragmentRows * 16 : 0;
      prefetch_to_l2(row_of(query) + min(first_key + key, last));
    }
  }

  template <class Scores>
  __device__ __forceinline__ void add_to(Scores& scores) const {
#pragma unroll
    for (int index = 0; index < kPairs; ++index) {
      uint32_t pair = pairs_[index];
      if (!kByQuery) cute::SM75_U32x1_MOVM_T::copy(pairs_[index], pair);
      scores(2 * index) += static_cast<float>(Element::bitcast(pair & 0xffff));
      scores(2 * index + 1) += static_cast<float>(Element::bitcast(pair >> 16));
    }
  }

 private:
  static constexpr bool kByQuery = rows_are_queries(kPass);
  static constexpr int kKeys = kByQuery ? kColumns : kFragmentRows;
  static constexpr int kPairs = kColumns / 4;

  uint32_t pairs_[kPairs];  // in the order of the scores
};

}  // namespace hastu::attention::gpu
