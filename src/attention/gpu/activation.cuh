// The element-wise work between a pass's QK GEMM and its PV GEMM: bias, mask and SiLU.
#pragma once

#include "attention/gpu/bias.cuh"
#include "attention/gpu/fragment_mask.cuh"
#include "core/silu.h"

namespace hastu::attention::gpu {

// Shared memory for the bias tables' gradients, in the kernels that sum them.
struct NoBiasSums {};
template <class Traits, int kWarps, int kColumns>
using BiasSums =
    std::conditional_t<Traits::kBiasGradient, TableGradients<kWarps, kColumns>, NoBiasSums>;

// Turns `scores` from S into P = silu(S), and `gradients` from dP into 2 dS, if the pass needs
// them. The constant factors (1 / N, and alpha / 2 for gradients) are left to the epilogue.
template <class C, class Scores>
__device__ __forceinline__ void activate(const PassParams& params, typename C::BiasSums& bias_sums,
                                         FragmentPlace at, FragmentMask mask, Scores& scores,
                                         Scores& gradients) {
  if constexpr (C::kBiased) {
    add_table_bias<C::kPass>(params.tables, at, scores);
    if (params.planes.values != nullptr) {
      add_dense_bias<C::kPass, typename C::Element>(params.planes, at, scores);
    }
    if (params.intervals.bounds != nullptr) {
      FragmentMask::of_intervals<C::kPass, kSlotsOf<Scores>>(at, params.intervals)
          .apply(scores, params.masked_score);
    }
  }
  mask.apply(scores, params.masked_score);
#pragma unroll
  for (int index = 0; index < cute::size(scores); ++index) {
    const Silu silu = Silu::of_half(scores(index) * params.half_alpha);
    if constexpr (C::kAccumulatesP) scores(index) = silu.value;
    if constexpr (C::kAccumulatesDs) gradients(index) += gradients(index) * silu.excess;
  }
  if constexpr (C::kBiasGradient) {
    bias_sums.add(params, at, gradients);
    if (params.planes.gradient != nullptr) {
      store_dense_gradient<typename C::Element>(params, at, gradients);
    }
  }
}

}  // namespace hastu::attention::gpu
