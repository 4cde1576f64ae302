// At head dimension 256, dK and dV each take half of a thread's registers. So two warpgroups share
// 64 keys, and each runs a pass that has the shape of the forward pass:
//
//   tensor cores   S'   dP'        dV += silu(S') dO        dK += dS' Q   S'
//   values' half        activate
//   keys' half                     dS' = dP' * silu'(S')
//
// The slopes cross in shared memory, from each thread to the one that holds the same scores.
#pragma once

#include <cutlass/arch/barrier.h>

#include "attention/gpu/gradient_store.h"
#include "gpu/sm90/wgmma.cuh"

namespace hastu::attention::sm90 {

// What each warpgroup sees of the pair's Config, whose resident rows are K and V, and whose outputs
// are dK and dV.
template <class Pair>
struct Half : Pair {
  static constexpr bool kSumsGradients = false;
  static constexpr int kResidents = 1;
  static constexpr int kOutputs = 1;
};
template <class Pair>
struct ValuesHalf : Half<Pair> {
  static constexpr int kFirstOutput = 1;
  static constexpr bool kStoresSlopes = true;
  static constexpr bool kStoresGradients = false;
};
template <class Pair>
struct KeysHalf : Half<Pair> {
  static constexpr int kFirstResident = 1;
  static constexpr bool kReadsSlopes = true;
};

template <int kColumns>
struct SlopeTile {
  uint4 blocks[kColumns / gpu::GradientStore::kBlockSide][kWarpgroupSize];
};

// A thread's part of a step's slopes. Their tile goes with the step's two stages, which are not
// filled again until both halves have released them, so the writer need not wait.
template <int kColumns>
struct HandedSlopes {
  SlopeTile<kColumns>& tile;
  int barrier;

  __device__ __forceinline__ void write(int block, uint4 values) const {
    tile.blocks[block][warpgroup_thread()] = values;
  }
  __device__ __forceinline__ void publish() const {
    cutlass::arch::NamedBarrier::arrive(2 * kWarpgroupSize, barrier);
  }

  __device__ __forceinline__ void await() const {
    cutlass::arch::NamedBarrier::sync(2 * kWarpgroupSize, barrier);
  }
  __device__ __forceinline__ uint4 read(int block) const {
    return tile.blocks[block][warpgroup_thread()];
  }
};

}  // namespace hastu::attention::sm90
