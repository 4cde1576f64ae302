// The element-wise work between a pass's QK GEMM and its PV GEMM: bias, mask and SiLU.
#pragma once

#include "attention/gpu/bias_gradient.cuh"
#include "attention/gpu/fragment_mask.cuh"
#include "core/silu.h"

namespace hastu::attention::gpu {

// What a block keeps in shared memory for the bias. Threads 0 to 32 kWarps call begin() and end(),
// with a barrier between those and the main loop.
struct NoSharedBias {};
template <int kWarps, class Sums>
struct SharedTables {
  static constexpr bool kWithSums = !std::is_same_v<Sums, NoSharedBias>;

  __device__ void begin(const PassParams& params) {
    time.load(params.tables, kWarps * kWarpSize);
    if constexpr (kWithSums) sums.clear();
  }
  __device__ void end(const PassParams& params) {
    if constexpr (kWithSums) sums.flush(params);
  }

  TimeTable time;
  Sums sums;
};
template <class Traits, int kWarps, int kColumns, bool kOwnHistograms = false>
using SharedBias = std::conditional_t<
    Traits::kBiased,
    SharedTables<
        kWarps, std::conditional_t<Traits::kBiasGradient,
                                   TableGradients<kWarps, kColumns, kOwnHistograms>, NoSharedBias>>,
    NoSharedBias>;

// Turns `scores` from S into P = silu(S), and `gradients` from dP into 2 dS, if the pass needs
// them. The constant factors (1 / N, and alpha / 2 for gradients) are left to the epilogue.
template <class C, class Scores>
__device__ __forceinline__ void apply_silu(const PassParams& params, Scores& scores,
                                           Scores& gradients) {
#pragma unroll
  for (int index = 0; index < cute::size(scores); ++index) {
    const Silu silu = Silu::of_half(scores(index) * params.half_alpha);
    if constexpr (C::kAccumulatesP) scores(index) = silu.value;
    if constexpr (C::kAccumulatesDs) gradients(index) += gradients(index) * silu.excess;
  }
}

// All of that work for one warp's fragment. It is constructed while the QK GEMM runs, or before it,
// which hides the latency of the biases' loads.
template <class C, int kColumns>
class Activation {
 public:
  __device__ __forceinline__ Activation(const PassParams& params, FragmentPlace at,
                                        FragmentMask mask)
      : mask_(mask), at_(at) {
    if constexpr (C::kPaged && C::kBiased) {
      static_assert(kColumns == kChunkRows, "a tile must be all history or all targets");
      if (at.column >= at.tile.keys.length - at.tile.targets) at_.column -= at.tile.target_gap;
    }
    if constexpr (C::kBiased) {
      if (!has_rows()) return;
      tables_.fetch(params.tables, at_);
      if (params.planes.values != nullptr) dense_.fetch(params.planes, at_, !mask.partial);
    }
  }

  template <class Shared, class Scores>
  __device__ __forceinline__ void apply(const PassParams& params, Shared& shared, Scores& scores,
                                        Scores& gradients) {
    if constexpr (C::kBiased) {
      if (!has_rows()) return;  // its results are never stored
      if (params.planes.values != nullptr) dense_.add_to(scores);
      tables_.add_to(params.tables, shared.time, scores);
    }
    mask_.apply(scores, params.masked_score);
    apply_silu<C>(params, scores, gradients);
    if constexpr (C::kBiasGradient) {
      shared.sums.add(params, at_, tables_.bucket_offsets, gradients);
      if (params.planes.gradient != nullptr) {
        store_dense_gradient<typename C::Element>(params, at_, gradients);
      }
    }
  }

 private:
  __device__ __forceinline__ bool has_rows() const {
    return __any_sync(~0U, at_.row < at_.tile.rows.end);
  }

  FragmentMask mask_;
  FragmentPlace at_;
  TableBias<C::kPass, kColumns> tables_;
  DenseBias<C::kPass, typename C::Element, kColumns> dense_;
};

}  // namespace hastu::attention::gpu
