// The uses of the GradientStore: writing the slopes, turning them into dS, and reading that for dQ.
// On sm90 the slopes stay on chip, and only dS is stored.
//
// All keep the registers' own order. A warp's 16 keys by 16 queries are one 16-byte access a lane,
// and the first two uses share a tiling, so a lane reads back just what it wrote. The dQ pass
// gets them through shared memory and transposes their four 8 x 8 quarters.
#pragma once

#include <cuda_fp16.h>

#include <cute/arch/copy_sm75.hpp>

#include "attention/gpu/fragment_mask.cuh"
#include "attention/gpu/gradient_store.h"
#include "core/silu.h"

namespace hastu::attention::gpu {

// A lane's part of the store, for the 16 keys from `at.row` and the queries from `at.column`.
// Accesses are marked as streaming, so that they do not push Q and dO out of L2.
class StoredFragment {
 public:
  static constexpr int kBlockValues = 8;                               // of a lane
  static constexpr int kStep = GradientStore::kKeyBlocks * kWarpSize;  // to the next 16 queries

  __device__ __forceinline__ StoredFragment(const GradientStore& store, FragmentPlace at)
      : first_(static_cast<uint4*>(store.block(at.tile, at.head, at.row, at.column)) +
               lane_index()) {}

  __device__ __forceinline__ uint4 read(int block) const { return __ldcs(first_ + block * kStep); }
  __device__ __forceinline__ void write(int block, uint4 values) const {
    __stcs(first_ + block * kStep, values);
  }
  template <class Weights>
  __device__ __forceinline__ void write(const Weights& weights) const {
    const auto words = cute::recast<uint32_t>(weights);
#pragma unroll
    for (int word = 0; word < cute::size(words); word += 4) {
      write(word / 4, {words(word), words(word + 1), words(word + 2), words(word + 3)});
    }
  }

 private:
  uint4* first_;
};

// Stored slopes are 2 silu'(S), and 0 where masked. They lie within [-0.2, 2.2], so they are fp16
// whatever the inputs are.
struct alignas(uint4) SlopeBlock {
  __half2 pairs[StoredFragment::kBlockValues / 2];
};

// `to` is a StoredFragment, or has its write().
template <class Scores, class Fragment>
__device__ __forceinline__ void activate_and_store_slopes(const PassParams& params,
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
    SlopeBlock slopes;
#pragma unroll
    for (int index = 0; index < kValues; index += 2) {
      slopes.pairs[index / 2] =
          __floats2half2_rn(activate(first + index), activate(first + index + 1));
    }
    to.write(first / kValues, reinterpret_cast<const uint4&>(slopes));
  }
}

// A step's slopes, fetched ahead to hide the wait for memory.
template <int kColumns>
class Slopes {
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
      const auto& block = reinterpret_cast<const SlopeBlock&>(blocks_[index / kValues]);
      const float2 slopes = __half22float2(block.pairs[index % kValues / 2]);
      scores(index) *= slopes.x;
      scores(index + 1) *= slopes.y;
    }
  }

 private:
  static constexpr int kBlocks = kColumns / GradientStore::kBlockSide;

  uint4 blocks_[kBlocks];
};

// Reads the dS of a warp's 16 queries from shared memory, where `blocks` are those of the keys from
// `first_key` on. Blocks outside `seen` may never have been written, and count as zeros.
template <class Weights>
__device__ __forceinline__ void load_gradients(const uint4* blocks, int first_key, Intervals seen,
                                               Weights&& weights) {
  constexpr int kSide = GradientStore::kBlockSide;
  auto words = cute::recast<uint32_t>(weights);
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
