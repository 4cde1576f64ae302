// Ping-pong scheduling: consumer warpgroups issue their GEMMs strictly in turn, so that one has the
// tensor cores while another computes its activation. It uses named barriers 0 to kWarpgroups - 1.
#pragma once

#include <cutlass/arch/barrier.h>

#include "gpu/sm90/wgmma.cuh"

namespace hastu {

// With one warpgroup, every call does nothing.
template <int kWarpgroups>
struct PingPong {
  int warpgroup;

  // Before and after all of a warpgroup's work: these give warpgroup 0 the first turn, and take
  // back the turn that is left over.
  __device__ __forceinline__ void begin() const {
    if (warpgroup == kWarpgroups - 1) pass_turn();
  }
  __device__ __forceinline__ void end() const {
    // Testing threadIdx frees the register of `warpgroup`.
    if (threadIdx.x < kWarpgroupSize) PingPong{0}.wait_turn();
  }

  __device__ __forceinline__ void wait_turn() const {
    if constexpr (kWarpgroups > 1) cutlass::arch::NamedBarrier::sync(2 * kWarpgroupSize, warpgroup);
  }
  __device__ __forceinline__ void pass_turn() const {
    if constexpr (kWarpgroups > 1) {
      const int next = warpgroup + 1 == kWarpgroups ? 0 : warpgroup + 1;
      cutlass::arch::NamedBarrier::arrive(2 * kWarpgroupSize, next);
    }
  }
  __device__ __forceinline__ void skip_turn() const {
    wait_turn();
    pass_turn();
  }
};

}  // namespace hastu
