// FlashAttention's online softmax, for the two rows that a lane has of a fragment. It keeps each
// row's running maximum, and rescales the accumulator whenever that grows.
#pragma once

#include <cfloat>

#include "attention/gpu/fragment_mask.cuh"
#include "lab/ladder/operands.h"

namespace hastu::lab::ladder {

namespace gpu = attention::gpu;

// For a fragment whose first query and first key are at these rows.
template <class Scores>
__device__ __forceinline__ void apply_causal_mask(Scores&& scores, int query, int key) {
  const auto kept = [&](int half) {
    return gpu::slots_before(query + gpu::lane_row(half) + 1, key);
  };
  gpu::FragmentMask{true, {kept(0), kept(1)}}.apply(scores, -INFINITY);
}

class OnlineSoftmax {
 public:
  // Turns S into an unnormalised P of at most 2^kTop; a larger kTop uses more of e4m3's range.
  template <int kTop = 0, class Scores>
  __device__ __forceinline__ void exponentiate(Scores&& scores) {
    constexpr int kSlots = gpu::kSlotsOf<Scores>;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float row_max = row_max_[half];
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot)
        row_max = fmaxf(row_max, scores(gpu::value_index(half, slot)));
      row_max = fmaxf(row_max, __shfl_xor_sync(~0U, row_max, 1));
      row_max = fmaxf(row_max, __shfl_xor_sync(~0U, row_max, 2));
      rescale_[half] = power_of_two((row_max_[half] - row_max) * kToExponent);
      row_max_[half] = row_max;
      row_sum_[half] *= rescale_[half];
      const float offset = kTop - row_max * kToExponent;
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) {
        float& score = scores(gpu::value_index(half, slot));
        score = power_of_two(score * kToExponent + offset);
        row_sum_[half] += score;
      }
    }
  }

  // Brings the earlier steps' accumulator to the scale of the latest P.
  template <class Accumulator>
  __device__ __forceinline__ void rescale(Accumulator&& accumulator) const {
    scale_rows(accumulator, rescale_);
  }

  template <class Accumulator>
  __device__ __forceinline__ void normalise(Accumulator&& accumulator) const {
    const auto inverse = [](float total) {
      total += __shfl_xor_sync(~0U, total, 1);
      return __fdividef(1, total + __shfl_xor_sync(~0U, total, 2));
    };
    scale_rows(accumulator, {inverse(row_sum_[0]), inverse(row_sum_[1])});
  }

 private:
  static_assert(kHeadDim == 128);
  static constexpr float kToExponent = 0.12751743F;  // log2(e) / sqrt(kHeadDim)

  __device__ __forceinline__ static float power_of_two(float exponent) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
  }

  template <class Accumulator>
  __device__ __forceinline__ static void scale_rows(Accumulator& accumulator,
                                                    const float (&factors)[2]) {
#pragma unroll
    for (int index = 0; index < cute::size(accumulator); ++index)
      accumulator(index) *= factors[gpu::half_of(index)];
  }

  float row_max_[2] = {-FLT_MAX, -FLT_MAX};  // finite, since a row's first keys may all be masked
  float row_sum_[2] = {};                    // of this lane's columns
  float rescale_[2];
};

}  // namespace hastu::lab::ladder
