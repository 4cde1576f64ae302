// What the warp-specialised kernels share: the split of a block into a producer and two consumer
// warpgroups, and an epilogue whose TMA stores overlap the next work tile.
#pragma once

#include <cutlass/arch/reg_reconfig.h>

#include "lab/ladder/sm90/tma_feed.cuh"
#include "lab/ladder/sm90/wgmma_math.cuh"

namespace hastu::lab::ladder {

inline constexpr int kConsumerWarps = 4 * kWarpgroups;
inline constexpr int kSpecialisedThreads = (kWarpgroups + 1) * kWarpgroupSize;

// The third warpgroup gives most of its registers to the consumers, and one of its threads
// produces.
template <class Producer, class Consumer>
__device__ __forceinline__ void take_roles(Producer producer, Consumer consumer) {
  const int warp = warp_uniform(threadIdx.x / kWarpSize);
  if (warp >= kConsumerWarps) {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (warp == kConsumerWarps && cute::elect_one_sync()) producer();
  } else {
    cutlass::arch::warpgroup_reg_alloc<232>();
    consumer();
    cute::tma_store_wait<0>();
  }
}

class TmaOutput {
 public:
  static constexpr int kWidth = 128;
  using Buffer = SwizzledTile<Bf16, kFragmentRows, kWidth>;  // one per warp

  explicit TmaOutput(const Tensor& out)
      : map_(out.reshape({out.size(0), out.stride(0) / kWidth, kWidth})) {}

  template <class Fragment>
  __device__ __forceinline__ void store(const Fragment& accumulator, Buffer& buffer, int row,
                                        int column) const {
    auto rounded = cute::make_tensor_like<Bf16>(accumulator);
    gpu::round_fragment(accumulator, rounded);
    const auto words = cute::recast<uint32_t>(rounded);
    auto tile = cute::as_position_independent_swizzle_tensor(buffer.view());
    const int lane = lane_index();
#pragma unroll
    for (int part = 0; part < 4 * gpu::kSlotsOf<Fragment>; part += kWidth) {
      cute::tma_store_wait<0>();  // for the buffer's last contents to be read
      __syncwarp();
#pragma unroll
      for (int left = 0; left < kWidth; left += 16) {
        const int word = (part + left) / 4;
        cute::SM90_U32x4_STSM_N::copy(
            words(word), words(word + 1), words(word + 2), words(word + 3),
            reinterpret_cast<cute::uint128_t&>(tile(lane % 16, left + lane / 16 * 8)));
      }
      cute::tma_store_fence();
      __syncwarp();
      if (lane == 0) {
        map_.store(buffer.data, address_of<kFragmentRows>({row, (column + part) / kWidth}));
        cute::tma_store_arrive();
      }
    }
  }

 private:
  sm90::PackedRows<Bf16, kFragmentRows, kWidth> map_;
};

}  // namespace hastu::lab::ladder
