// A thread's place in its warp.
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

}  // namespace hastu
