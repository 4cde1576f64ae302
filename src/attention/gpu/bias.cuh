// The biases that are added to the scores, and their gradients: a dense bias, read from global
// memory, and the paper's position and time bias, looked up in tables that stay in L1.
#pragma once

#include "attention/gpu/fragment.cuh"
#include "attention/gpu/params.h"
#include "attention/time_bucket.h"

namespace hastu::attention::gpu {

template <Pass kPass, class Element, class Scores>
__device__ __forceinline__ void add_dense_bias(const BiasPlanes& planes, FragmentPlace at,
                                               Scores& scores) {
  const Element* plane = static_cast<const Element*>(planes.values) +
                         at.tile.sequence * planes.sequence_stride + at.head * planes.head_stride;
  // A row past the end reads the last one's values, and a column past it is masked.
  const int last = min(at.tile.keys.length, planes.size) - 1;
  const int first_position = at.tile.keys.length - at.tile.queries.length;
  const auto offset_of = [&](bool query, int index) -> int64_t {
    return query ? max(min(first_position + index, last), 0) * planes.row_stride : min(index, last);
  };
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Element* row = plane + offset_of(rows_are_queries(kPass), at.row + lane_row(half));
#pragma unroll
    for (int slot = 0; slot < kSlotsOf<Scores>; ++slot) {
      const int64_t column = offset_of(!rows_are_queries(kPass), at.column + lane_column(slot));
      scores(value_index(half, slot)) += static_cast<float>(row[column]);
    }
  }
}

// Run by the dQ pass. The gradient's planes start as zeros, which stay where tiles are skipped.
template <class Element, class Scores>
__device__ __forceinline__ void store_dense_gradient(const PassParams& params, FragmentPlace at,
                                                     const Scores& gradients) {
  const int64_t size = params.planes.size;
  const int keys = min(at.tile.keys.length, params.planes.size);
  Element* plane = static_cast<Element*>(params.planes.gradient) +
                   (int64_t{at.tile.sequence} * params.heads + at.head) * size * size;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int position = at.tile.keys.length - at.tile.queries.length + at.row + lane_row(half);
    const int columns = position >= 0 && position < keys ? keys - at.column : 0;
    Element* row = plane + position * size + at.column;
#pragma unroll
    for (int slot = 0; slot < kSlotsOf<Scores>; ++slot) {
      const float gradient = gradients(value_index(half, slot)) * params.output_scales[0];
      if (lane_column(slot) < columns) row[lane_column(slot)] = Element(gradient);
    }
  }
}

// Calls visit(half, slot, bucket) for each of the lane's scores. Those outside the sequence get
// some valid bucket.
template <Pass kPass, int kSlots, class Visitor>
__device__ __forceinline__ void for_each_bucket(const BiasTables& tables, FragmentPlace at,
                                                Visitor visit) {
  const auto time_at = [&](bool of_query, int index) {
    const Span span = of_query ? at.tile.queries : at.tile.keys;
    const int32_t* times = of_query ? tables.query_times : tables.key_times;
    return __ldg(times + (span.begin + min(index, span.length - 1)));
  };
  const int32_t row_times[2] = {time_at(rows_are_queries(kPass), at.row + lane_row(0)),
                                time_at(rows_are_queries(kPass), at.row + lane_row(1))};
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    const int32_t column_time = time_at(!rows_are_queries(kPass), at.column + lane_column(slot));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      visit(half, slot, time_bucket(row_times[half], column_time, tables.time_buckets));
    }
  }
}

// The position table's index for a score `diagonal` columns to the right of the fragment's own
// diagonal.
template <Pass kPass>
__device__ __forceinline__ int distance(const BiasTables& tables, FragmentPlace at, int diagonal) {
  const int offset = at.column - at.row + diagonal;
  const int key_minus_query = rows_are_queries(kPass) ? offset : -offset;
  const int unclamped = key_minus_query - (at.tile.keys.length - at.tile.queries.length);
  return min(max(unclamped, -tables.reach), tables.reach);
}

template <Pass kPass, class Scores>
__device__ __forceinline__ void add_table_bias(const BiasTables& tables, FragmentPlace at,
                                               Scores& scores) {
  constexpr int kSlots = kSlotsOf<Scores>;
  if (tables.position != nullptr) {
    // A lane's lower row repeats its upper row's diagonals, two slots later.
#pragma unroll
    for (int slot = 0; slot < kSlots + 2; ++slot) {
      const int diagonal = lane_column(slot) - lane_row(1);
      const float bias = __ldg(tables.position + distance<kPass>(tables, at, diagonal));
      if (slot >= 2) scores(value_index(0, slot - 2)) += bias;
      if (slot < kSlots) scores(value_index(1, slot)) += bias;
    }
  }
  if (tables.time != nullptr) {
    for_each_bucket<kPass, kSlots>(tables, at, [&](int half, int slot, int bucket) {
      scores(value_index(half, slot)) += __ldg(tables.time + bucket);
    });
  }
}

// A block's partial sums of the tables' gradients, in shared memory. Millions of scores add into a
// few hundred entries, so as much as possible is summed before any atomic operation.
template <int kWarps, int kColumns>
class TableGradients {
 public:
  // Threads 0 to 32 kWarps call clear() and flush(), with a barrier between those and add().
  __device__ void clear() {
    for (int row = threadIdx.x / kWarpSize; row < kLaneRows; row += kWarps) {
      by_lane_[row][lane_index()] = 0;
    }
    for (int entry = threadIdx.x; entry < 2 * kNear; entry += kThreads) near_[entry] = 0;
  }

  template <class Scores>
  __device__ void add(const PassParams& params, FragmentPlace at, const Scores& gradients) {
    if (params.tables.position != nullptr) add_by_diagonal(params, at, gradients);
    if (params.tables.time != nullptr) add_by_bucket(params.tables, at, gradients);
  }

  __device__ void flush(const PassParams& params) {
    const BiasTables& tables = params.tables;
    for (int entry = threadIdx.x; entry < 2 * kNear; entry += kThreads) {
      add_to_global(params, tables.position_gradient + entry - kNear, near_[entry]);
    }
    const int row = threadIdx.x;
    if (row >= kLaneRows) return;
    float sum = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      sum += by_lane_[row][(row + lane) % kWarpSize];  // each thread on its own bank
    }
    float* entry = row < kEndRows    ? tables.time_gradient + row
                   : row == kEndRows ? tables.position_gradient - tables.reach
                                     : tables.position_gradient + tables.reach;
    add_to_global(params, entry, sum);
  }

 private:
  static constexpr Pass kPass = Pass::kQueryGradient;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kSlots = kColumns / 4;
  static constexpr int kFoldedColumns = kColumns + 8;
  static constexpr int kNear = 256;  // farther distances are many, and so each is seldom contended
  static constexpr int kEndRows = kReachableTimeBuckets;
  static constexpr int kLaneRows = kEndRows + 2;
  static_assert(kThreads >= kLaneRows, "flush() needs a thread a row");

  // Skipping zeros also keeps it from touching a table that is absent or shorter.
  __device__ static void add_to_global(const PassParams& params, float* entry, float sum) {
    if (sum != 0) atomicAdd(entry, sum * params.output_scales[0]);
  }

  // Folds the fragment's lower 8 rows onto the upper 8, then sums a diagonal a lane.
  template <class Scores>
  __device__ void add_by_diagonal(const PassParams& params, FragmentPlace at,
                                  const Scores& gradients) {
    auto& folded = folded_[threadIdx.x / kWarpSize % kWarps];
    __syncwarp();
#pragma unroll
    for (int slot = 0; slot < kSlots + 2; ++slot) {
      folded[lane_row(0)][lane_column(slot)] =
          (slot >= 2 ? gradients(value_index(0, slot - 2)) : 0.0F) +
          (slot < kSlots ? gradients(value_index(1, slot)) : 0.0F);
    }
    __syncwarp();
    for (int top = lane_index() - 7; top < kFoldedColumns; top += kWarpSize) {
      float sum = 0;
#pragma unroll
      for (int row = 0; row < 8; ++row) {
        if (top + row >= 0 && top + row < kFoldedColumns) sum += folded[row][top + row];
      }
      if (sum == 0) continue;
      const int entry = distance<kPass>(params.tables, at, top - 8);
      if (abs(entry) == params.tables.reach) {
        atomicAdd(&by_lane_[kEndRows + (entry > 0)][lane_index()], sum);
      } else if (abs(entry) < kNear) {
        atomicAdd(&near_[kNear + entry], sum);
      } else {
        add_to_global(params, params.tables.position_gradient + entry, sum);
      }
    }
    __syncwarp();
  }

  // Buckets change seldom along a row, so a lane sums each run of one bucket in a register. It
  // has a column of the histogram to itself within its warp, so the atomics seldom retry.
  template <class Scores>
  __device__ void add_by_bucket(const BiasTables& tables, FragmentPlace at,
                                const Scores& gradients) {
    int run_bucket[2] = {};
    float run_sum[2] = {};
    const auto end_run = [&](int half) {
      if (run_sum[half] != 0) {
        atomicAdd(&by_lane_[run_bucket[half]][lane_index()], run_sum[half]);
      }
      run_sum[half] = 0;
    };
    for_each_bucket<kPass, kSlots>(tables, at, [&](int half, int slot, int bucket) {
      if (bucket != run_bucket[half]) end_run(half);
      run_bucket[half] = bucket;
      run_sum[half] += gradients(value_index(half, slot));
    });
    end_run(0);
    end_run(1);
    __syncwarp();
  }

  // For entries that many lanes of a warp add to: the time buckets, and the position table's ends.
  float by_lane_[kLaneRows][kWarpSize];
  float near_[2 * kNear];
  float folded_[kWarps][8][kFoldedColumns];
};

}  // namespace hastu::attention::gpu
