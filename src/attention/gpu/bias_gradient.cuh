// The gradients of the biases, which the dQ pass takes from its dS.
#pragma once

#include "attention/gpu/bias.cuh"

namespace hastu::attention::gpu {

// The gradient's planes start as zeros, which stay where tiles are skipped.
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
    for (int slot = 0; slot < kSlotsOf<Scores>; slot += 2) {
      const int column = lane_column(slot);
      const int index = value_index(half, slot);
      const uint32_t pair = round_pair<Element>(gradients(index) * params.output_scales[0],
                                                gradients(index + 1) * params.output_scales[0]);
      if (params.planes.pairs_aligned) {  // a last odd column is masked, and gets its zero
        if (column < columns) *reinterpret_cast<uint32_t*>(row + column) = pair;
      } else {
        if (column < columns) row[column] = Element::bitcast(pair & 0xffff);
        if (column + 1 < columns) row[column + 1] = Element::bitcast(pair >> 16);
      }
    }
  }
}

// A block's partial sums of the tables' gradients, in shared memory. Millions of scores add into a
// few hundred entries, so as much as possible is summed before any atomic operation: in shared
// memory, one on a float is a slow loop. With kOwnHistograms each warp has its own sums for the
// time buckets, and needs none there.
template <int kWarps, int kColumns, bool kOwnHistograms>
class TableGradients {
 public:
  // Threads 0 to 32 kWarps call clear() and flush(), with a barrier between those and add().
  __device__ void clear() {
    for (int row = warp(); row < kLaneRows; row += kWarps) by_lane_[row][lane_index()] = 0;
    for (int entry = threadIdx.x; entry < 2 * kNear; entry += kThreads) near_[entry] = 0;
  }

  template <class Scores>
  __device__ __forceinline__ void add(const PassParams& params, FragmentPlace at,
                                      const int (&bucket_offsets)[kColumns / 2],
                                      const Scores& gradients) {
    if (params.tables.time != nullptr) add_by_bucket(bucket_offsets, gradients);
    if (params.tables.position != nullptr) add_by_diagonal(params, at, gradients);
  }

  __device__ void flush(const PassParams& params) {
    const BiasTables& tables = params.tables;
    for (int entry = threadIdx.x; entry < 2 * kNear; entry += kThreads) {
      add_to_global(params, tables.position_gradient + entry - kNear, near_[entry]);
    }
    for (int bucket = threadIdx.x; bucket < kReachableTimeBuckets; bucket += kThreads) {
      float sum = 0;
      for (int row = bucket; row < kEndRows; row += kReachableTimeBuckets) sum += row_sum(row);
      add_to_global(params, tables.time_gradient + min(bucket, tables.time_buckets - 1), sum);
    }
    if (const int end = kThreads - 1 - threadIdx.x; end < 2) {
      add_to_global(params, tables.position_gradient + (2 * end - 1) * tables.reach,
                    row_sum(kEndRows + end));
    }
  }

 private:
  static constexpr Pass kPass = Pass::kQueryGradient;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kSlots = kColumns / 4;
  static constexpr int kFoldedColumns = kColumns + 8;
  static constexpr int kNear = 192;  // farther distances are many, and so each is seldom contended
  static constexpr int kEndRows = (kOwnHistograms ? kWarps : 1) * kReachableTimeBuckets;
  static constexpr int kLaneRows = kEndRows + 2;

  __device__ static int warp() { return threadIdx.x / kWarpSize % kWarps; }

  __device__ float row_sum(int row) const {
    float sum = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      sum += by_lane_[row][(row + lane) % kWarpSize];  // each thread on its own bank
    }
    return sum;
  }

  // Skipping zeros also keeps it from touching a table that is absent or shorter.
  __device__ static void add_to_global(const PassParams& params, float* entry, float sum) {
    if (sum != 0) atomicAdd(entry, sum * params.output_scales[0]);
  }

  // Folds the fragment's lower 8 rows onto the upper 8, then sums a diagonal a lane.
  template <class Scores>
  __device__ __forceinline__ void add_by_diagonal(const PassParams& params, FragmentPlace at,
                                                  const Scores& gradients) {
    auto& folded = folded_[warp()];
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

  // A lane has a column of the histogram to itself within its warp.
  template <class Scores>
  __device__ __forceinline__ void add_by_bucket(const int (&bucket_offsets)[kColumns / 2],
                                                const Scores& gradients) {
    float* column = &by_lane_[kOwnHistograms ? warp() * kReachableTimeBuckets : 0][lane_index()];
    const auto sum_at = [&](int offset) { return column + offset * (kWarpSize / sizeof(float)); };
    if constexpr (kOwnHistograms) {
      // Each update has to wait for the one before it, so they go two at a time.
#pragma unroll
      for (int index = 0; index < 2 * kSlots; index += 2) {
        float* left = sum_at(bucket_offsets[index]);
        float* right = sum_at(bucket_offsets[index + 1]);
        const float left_sum = *left + gradients(index);
        const float right_before = *right;
        *left = left_sum;
        *right = (left == right ? left_sum : right_before) + gradients(index + 1);
      }
    } else {
      // Buckets change seldom along a row, so a lane sums each run of one bucket in a register.
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        float run = 0;
#pragma unroll
        for (int slot = 0; slot < kSlots; ++slot) {
          const int offset = bucket_offsets[value_index(half, slot)];
          run += gradients(value_index(half, slot));
          if (slot + 1 < kSlots && bucket_offsets[value_index(half, slot + 1)] == offset) continue;
          if (run != 0) atomicAdd(sum_at(offset), run);
          run = 0;
        }
      }
      __syncwarp();
    }
  }

  // For entries that many lanes of a warp add to: the time buckets, and the position table's ends.
  float by_lane_[kLaneRows][kWarpSize];
  float near_[2 * kNear];
  float folded_[kWarps][8][kFoldedColumns];
};

}  // namespace hastu::attention::gpu
