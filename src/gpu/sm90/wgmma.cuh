// A warpgroup's matrix products, by wgmma.
#pragma once

#include <cute/tensor.hpp>

namespace hastu {

inline constexpr int kWarpgroupSize = 128;
inline constexpr int kWarpgroupRows = 64;  // of one wgmma

__device__ __forceinline__ int warpgroup_thread() {
  return threadIdx.x % kWarpgroupSize;
}

// Queues c = a b', or c += a b', as one wgmma for each 32 bytes of the depth. With kParts, it
// is only that part of the depth.
template <class Mma, int kParts = 1, class A, class B, class Accumulator>
__device__ __forceinline__ void queue_product(const A& a, const B& b_tile, Accumulator& c, bool add,
                                              int part = 0) {
  Mma mma;
  const auto b = mma.get_slice(0).partition_fragment_B(b_tile);
  mma.accumulate_ = add ? cute::GMMA::ScaleOut::One : cute::GMMA::ScaleOut::Zero;
  constexpr int kDepth = decltype(cute::size<2>(b))::value / kParts;
#pragma unroll
  for (int k = part * kDepth; k < (part + 1) * kDepth; ++k) {
    cute::gemm(mma, a(cute::_, cute::_, k), b(cute::_, cute::_, k), c);
    mma.accumulate_ = cute::GMMA::ScaleOut::One;
  }
}

}  // namespace hastu
