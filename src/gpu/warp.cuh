// A thread's place in its warp, and the instructions that CUDA has no name for.
#pragma once

#include "core/portable.h"

namespace hastu {

inline constexpr int kFragmentRows = 16;  // a warp's share of an mma.sync or a wgmma

__device__ __forceinline__ int lane_index() {
  return threadIdx.x % kWarpSize;
}

// For a value that a warp agrees on: tells the compiler so, which then branches on it freely.
__device__ __forceinline__ int warp_uniform(int value) {
  return __shfl_sync(~0U, value, 0);
}

__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

}  // namespace hastu
