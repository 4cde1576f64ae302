// How kernels work on rows of bf16 or fp16. A thread holds eight neighbouring columns, which is one
// 16-byte access, and a power-of-two group of threads holds a row: part of a warp if the row is
// narrow, several warps if it is wide. A thread keeps its columns from row to row, so sums down the
// columns stay in its registers.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/portable.h"
#include "gpu/launch.cuh"

namespace hastu::ops::gpu {

using Bf16 = __nv_bfloat16;
using Fp16 = __half;

// Calls `visit` with a value of the 16-bit type that `dtype` names.
template <class Visitor>
void visit_element_type(DType dtype, Visitor visit) {
  if (dtype == DType::kF16) return visit(Fp16{});
  visit(Bf16{});
}

inline constexpr int kLaneColumns = 8;
inline constexpr int kMaxBlockThreads = 512;

using LaneValues = std::array<float, kLaneColumns>;
using PackedLane = uint4;

template <class T = Bf16>
__device__ __forceinline__ float2 unpack_pair(uint32_t pair) {
  if constexpr (std::is_same_v<T, Fp16>) {
    return __half22float2(reinterpret_cast<const __half2&>(pair));
  } else {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
  }
}

template <class T = Bf16>
__device__ __forceinline__ uint32_t pack_pair(float first, float second) {
  if constexpr (std::is_same_v<T, Fp16>) {
    const __half2 pair = __floats2half2_rn(first, second);
    return reinterpret_cast<const uint32_t&>(pair);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
    return reinterpret_cast<const uint32_t&>(pair);
  }
}

template <class T = Bf16>
__device__ __forceinline__ LaneValues unpack(PackedLane packed) {
  const float2 x = unpack_pair<T>(packed.x), y = unpack_pair<T>(packed.y);
  const float2 z = unpack_pair<T>(packed.z), w = unpack_pair<T>(packed.w);
  return {x.x, x.y, y.x, y.y, z.x, z.y, w.x, w.y};
}

template <class T = Bf16>
__device__ __forceinline__ PackedLane pack(const LaneValues& values) {
  return {pack_pair<T>(values[0], values[1]), pack_pair<T>(values[2], values[3]),
          pack_pair<T>(values[4], values[5]), pack_pair<T>(values[6], values[7])};
}

__device__ __forceinline__ uint2 pack_e4m3(const LaneValues& values, float factor) {
  const auto four = [&](int first) {
    return __nv_fp8x4_e4m3(float4{factor * values[first], factor * values[first + 1],
                                  factor * values[first + 2], factor * values[first + 3]})
        .__x;
  };
  return {four(0), four(4)};
}

template <class T>
__device__ __forceinline__ PackedLane load_lane(const T* from) {
  return *reinterpret_cast<const PackedLane*>(from);
}

template <class T>
__device__ __forceinline__ void store_lane(T* to, PackedLane packed) {
  *reinterpret_cast<PackedLane*>(to) = packed;
}

// The size of the group that holds a row of this width.
inline int lanes_for(int64_t width) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(width / kLaneColumns)));
}

// How many blocks of a kernel the GPU holds at once: the grid for a kernel that loops over rows.
template <class Kernel>
int resident_blocks(const Device& device, Kernel kernel, int threads) {
  int per_multiprocessor = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel, threads, 0),
             "an occupancy query");
  return std::max(per_multiprocessor, 1) * device.gpu().multiprocessors;
}

// A thread's place in its block. All the threads of the block call the sums together.
struct RowGroup {
  __device__ __forceinline__ explicit RowGroup(int group_lanes)
      : lanes(group_lanes),
        rows(blockDim.x / lanes),
        row(threadIdx.x / lanes),
        column(threadIdx.x % lanes * kLaneColumns) {}

  // Two sums along the row at once. Every thread of the group gets them.
  __device__ __forceinline__ float2 row_sum(float2 sum) const {
    if (lanes > kWarpSize) return sum_over_warps(sum);
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      if (distance >= lanes) break;
      sum.x += __shfl_xor_sync(0xffffffff, sum.x, distance);
      sum.y += __shfl_xor_sync(0xffffffff, sum.y, distance);
    }
    return sum;
  }

  // Even lanes gather x and odd lanes y, which halves the shuffles.
  __device__ __forceinline__ float2 sum_over_warps(float2 sum) const {
    const bool odd = threadIdx.x % 2 != 0;
    float own = (odd ? sum.y : sum.x) + __shfl_xor_sync(0xffffffff, odd ? sum.x : sum.y, 1);
#pragma unroll
    for (int distance = 2; distance < kWarpSize; distance *= 2) {
      own += __shfl_xor_sync(0xffffffff, own, distance);
    }
    __shared__ float4 two_warps[kMaxBlockThreads / kWarpSize / 2];
    __syncthreads();  // the last call's readers are done
    if (threadIdx.x % kWarpSize < 2) {
      reinterpret_cast<float*>(two_warps)[threadIdx.x / kWarpSize * 2 + odd] = own;
    }
    __syncthreads();
    const int pairs = lanes / (2 * kWarpSize);
    sum = {0, 0};
#pragma unroll 1
    for (int pair = 0; pair < pairs; ++pair) {
      const float4 sums = two_warps[row * pairs + pair];
      sum.x += sums.x + sums.z;
      sum.y += sums.y + sums.w;
    }
    return sum;
  }

  // Adds what the threads summed down their columns to totals[0, width): one atomic for each
  // column and block.
  __device__ __forceinline__ void add_column_sums(const LaneValues& sums, float* totals,
                                                  int width) const {
    add_column_sums(sums, width, [totals](int index) { return totals + index; });
  }
  template <class TotalOf>
  __device__ __forceinline__ void add_column_sums(const LaneValues& sums, int width,
                                                  TotalOf total_of) const {
    float4* staged = staging();
    __syncthreads();  // the last call's readers are done
    staged[2 * threadIdx.x] = {sums[0], sums[1], sums[2], sums[3]};
    staged[2 * threadIdx.x + 1] = {sums[4], sums[5], sums[6], sums[7]};
    __syncthreads();
    const float* matrix = reinterpret_cast<const float*>(staged);  // [rows, lanes * kLaneColumns]
    for (int index = threadIdx.x; index < width; index += blockDim.x) {
      float total = 0;
#pragma unroll 8
      for (int line = 0; line < rows; ++line) total += matrix[line * lanes * kLaneColumns + index];
      atomicAdd(total_of(index), total);
    }
  }

  __device__ __forceinline__ static float4* staging() {
    __shared__ float4 staged[kMaxBlockThreads * kLaneColumns / 4];
    return staged;
  }

  int lanes;   // in a group
  int rows;    // that the block holds at a time
  int row;     // this thread's, among those
  int column;  // this thread's first
};

}  // namespace hastu::ops::gpu
