// A warpgroup's GEMMs, by wgmma.
#pragma once

#include <cute/tensor.hpp>

namespace hastu {

inline constexpr int kWarpgroupSize = 128;
inline constexpr int kWarpgroupRows = 64;  // of one wgmma

__device__ __forceinline__ int warpgroup_thread() {
  return threadIdx.x % kWarpgroupSize;
}

// Issues c = a b', or c += a b', as one asynchronous wgmma for each 32 bytes of K. With kSlices, it
// covers only that slice of K. The caller commits the batch and waits for it.
template <class Mma, int kSlices = 1, class A, class B, class Accumulator>
__device__ __forceinline__ void issue_wgmma(const A& a, const B& b_tile, Accumulator& c,
                                            bool accumulate, int slice = 0) {
  Mma mma;
  const auto b = mma.get_slice(0).partition_fragment_B(b_tile);
  mma.accumulate_ = accumulate ? cute::GMMA::ScaleOut::One : cute::GMMA::ScaleOut::Zero;
  constexpr int kDepth = decltype(cute::size<2>(b))::value / kSlices;
#pragma unroll
  for (int k = slice * kDepth; k < (slice + 1) * kDepth; ++k) {
    cute::gemm(mma, a(cute::_, cute::_, k), b(cute::_, cute::_, k), c);
    mma.accumulate_ = cute::GMMA::ScaleOut::One;
  }
}

}  // namespace hastu
