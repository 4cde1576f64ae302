// Warpgroups that overlap their steps take turns at the tensor cores. That keeps them out of step,
// so that one multiplies while another activates. It uses the first named barriers, one a
// warpgroup.
#pragma once

#include <cutlass/arch/barrier.h>

#include "gpu/sm90/wgmma.cuh"

namespace hastu {

// In a circle of one, nobody waits.
template <int kCircle>
struct Turns {
  int warpgroup;

  // Around all of a warpgroup's work.
  __device__ __forceinline__ void begin() const {
    if (warpgroup == kCircle - 1) pass();
  }
  __device__ __forceinline__ void end() const {
    if (threadIdx.x < kWarpgroupSize) Turns{0}.await();  // spares keeping `warpgroup` so long
  }

  __device__ __forceinline__ void await() const {
    if constexpr (kCircle > 1) cutlass::arch::NamedBarrier::sync(2 * kWarpgroupSize, warpgroup);
  }
  __device__ __forceinline__ void pass() const {
    if constexpr (kCircle > 1) {
      const int next = warpgroup + 1 == kCircle ? 0 : warpgroup + 1;
      cutlass::arch::NamedBarrier::arrive(2 * kWarpgroupSize, next);
    }
  }
  __device__ __forceinline__ void skip() const {
    await();
    pass();
  }
};

}  // namespace hastu
