// Device code for the DsWorkspace: storing SiLU's derivatives, turning them into dS, and loading dS
// for dQ. On sm90 the derivatives stay on chip, and only dS is stored.
//
// Everything is stored in the accumulator's register order, so a warp's 16 keys by 16 queries are
// one 16-byte access for each lane. The dV and dK passes share a tiling, so a lane reads back just
// what it wrote. The dQ pass loads blocks through shared memory and transposes them with movmatrix.
#pragma once

#include <cuda_fp16.h>

#include <cute/arch/copy_sm75.hpp>

#include "attention/gpu/ds_workspace.h"
#include "attention/gpu/fragment_mask.cuh"
#include "core/silu.h"

namespace hastu::attention::gpu {

// A lane's part of the workspace, for the 16 keys from `at.row` and the queries from `at.column`.
// Accesses are marked as streaming, so that they do not push Q and dO out of L2.
class StoredFragment {
 public:
  static constexpr int kBlockValues = 8;                             // of a lane
  static constexpr int kStep = DsWorkspace::kKeyBlocks * kWarpSize;  // to the next 16 queries

  __device__ __forceinline__ StoredFragment(const DsWorkspace& store, FragmentPlace at)
      : first_(static_cast<uint4*>(store.block(at.tile, at.head, at.row, at.column)) +
               lane_index()) {}

  __device__ __forceinline__ uint4 read(int block) const { return __ldcs(first_ + block * kStep); }
  __device__ __forceinline__ void write(int block, uint4 values) const {
    __stcs(first_ + block * kStep, values);
  }
  // One of the equal slices of a step's columns.
  template <class Ds>
  __device__ __forceinline__ void write(const Ds& ds, int slice = 0) const {
    const auto words = cute::recast<uint32_t>(ds);
#pragma unroll
    for (int word = 0; word < cute::size(words); word += 4) {
      write((slice * cute::size(words) + word) / 4,
            {words(word), words(word + 1), words(word + 2), words(word + 3)});
    }
  }

 private:
  uint4* first_;
};

// Stored derivatives are 2 silu'(S), and 0 where masked. They lie within [-0.2, 2.2], so they are
// fp16 whatever the inputs are.
struct alignas(uint4) DerivativeBlock {
  __half2 pairs[StoredFragment::kBlockValues / 2];
};

// Turns S into P, and writes the derivatives to `to`: a StoredFragment, or anything with its
// write().
template <class Scores, class Fragment>
__device__ __forceinline__ void activate_and_store_derivatives(const PassParams& params,
                                                               FragmentMask mask, Scores& scores,
                                                               Fragment to) {
  constexpr int kValues = StoredFragment::kBlockValues;
  mask.apply(scores, params.masked_score);
  const auto activate = [&](int index) {
    const Silu silu = Silu::of_half(scores(index) * params.half_alpha);
    scores(index) = silu.value;
    return 1 + silu.excess;
  };
#pragma unroll
  for (int first = 0; first < cute::size(scores); first += kValues) {
    DerivativeBlock derivatives;
#pragma unroll
    for (int index = 0; index < kValues; index += 2) {
      derivatives.pairs[index / 2] =
          __floats2half2_rn(activate(first + index), activate(first + index + 1));
    }
    to.write(first / kValues, reinterpret_cast<const uint4&>(derivatives));
  }
}

// One step's derivatives, fetched early to hide the latency.
template <int kColumns>
class SiluDerivatives {
 public:
  template <class Fragment>
  __device__ __forceinline__ void fetch(Fragment from) {
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) blocks_[block] = from.read(block);
  }

  // Turns dP into 2 dS.
  template <class Scores>
  __device__ __forceinline__ void multiply(Scores& scores) const {
    constexpr int kValues = StoredFragment::kBlockValues;
#pragma unroll
    for (int index = 0; index < cute::size(scores); index += 2) {
      const auto& block = reinterpret_cast<const DerivativeBlock&>(blocks_[index / kValues]);
      const float2 derivatives = __half22float2(block.pairs[index % kValues / 2]);
      scores(index) *= derivatives.x;
      scores(index + 1) *= derivatives.y;
    }
  }

 private:
  static constexpr int kBlocks = kColumns / DsWorkspace::kBlockSide;

  uint4 blocks_[kBlocks];
};

// Reads the dS of a warp's 16 queries from shared memory, where `blocks` are those of the keys from
// `first_key` on. Blocks outside `seen` may never have been written, and count as zeros.
template <class Ds>
__device__ __forceinline__ void load_ds(const uint4* blocks, int first_key, Intervals seen,
                                        Ds&& ds) {
  constexpr int kSide = DsWorkspace::kBlockSide;
  auto words = cute::recast<uint32_t>(ds);
#pragma unroll
  for (int block = 0; block < cute::size(words) / 4; ++block) {
    const bool written = seen.touch({first_key + block * kSide, first_key + (block + 1) * kSide});
    const uint4 quarters = written ? blocks[block * kWarpSize + lane_index()] : uint4{};
    cute::SM75_U32x1_MOVM_T::copy(quarters.x, words(4 * block));
    cute::SM75_U32x1_MOVM_T::copy(quarters.z, words(4 * block + 1));
    cute::SM75_U32x1_MOVM_T::copy(quarters.y, words(4 * block + 2));
    cute::SM75_U32x1_MOVM_T::copy(quarters.w, words(4 * block + 3));
  }
}

}  // namespace hastu::attention::gpu
