// The activation of the FP8 forward pass, whose P must fit e4m3 to be multiplied with V.
//
// Unlike a softmax, SiLU has no bound, and e4m3 spans only five decades. But no element of K
// exceeds 448, so a raw score s is at most 448 |q|, where |q| is its query's L1 norm. With x =
// alpha s times the scales of q and k, the scaled P
//
//   s sigmoid(x) / |q|  =  silu(x) / (|q| x / s)
//
// therefore never saturates. Its divisor is the same along a row, and the epilogue multiplies it
// back.
#pragma once

#include <cuda_fp8.h>

#include "attention/gpu/fragment_mask.cuh"
#include "attention/sm90/packed_rows.cuh"
#include "core/e4m3.h"
#include "core/silu.h"
#include "gpu/sm90/swizzled_tile.cuh"
#include "gpu/sm90/wgmma.cuh"

namespace hastu::attention::sm90 {

// One lane's scale factors, for one work tile.
class Fp8Activation {
 public:
  Fp8Activation() = default;
  template <class Element, int kHeadDim>
  __device__ __forceinline__
  Fp8Activation(const gpu::PassParams& params, int sequence, int head,
                const SwizzledTile<Element, kWarpgroupRows, kHeadDim>& queries)
      : to_half_x_(params.half_alpha * params.scales[0].at(sequence, head) *
                   params.scales[1].at(sequence, head)) {
    const int warp_row = warpgroup_thread() / kWarpSize * kFragmentRows;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float norm = sum_of_magnitudes(queries, warp_row + gpu::lane_row(half));
      row_factors_[half] = __fdividef(0.5F, fmaxf(norm, E4m3::kSmallest));
    }
  }

  template <class Scores>
  __device__ __forceinline__ void activate(gpu::FragmentMask mask, Scores& scores) const {
    mask.apply(scores, 0);
#pragma unroll
    for (int index = 0; index < cute::size(scores); ++index) {
      const float factor = row_factors_[gpu::half_of(index)];
      scores(index) *= factor * fast_tanh(scores(index) * to_half_x_) + factor;
    }
  }

  // A register of the A operand is four of one row's scores: see TransposedValues::key_in_chunk().
  template <class Scores, class P>
  __device__ __forceinline__ static void round(const Scores& scores, P& p) {
    auto words = cute::recast<cutlass::Array<cutlass::float_e4m3_t, 4>>(p);
    const cutlass::NumericArrayConverter<cutlass::float_e4m3_t, float, 4> convert;
#pragma unroll
    for (int word = 0; word < cute::size(words); ++word) {
      const auto score = [&](int byte) {
        return scores(gpu::value_index(word % 2, word / 2 * 4 + byte));
      };
      words(word) = convert({score(0), score(1), score(2), score(3)});
    }
  }

  // Turns the accumulated P V into the output, by undoing the scales of P and V.
  template <class Accumulator>
  __device__ __forceinline__ void rescale(const gpu::PassParams& params, int sequence, int head,
                                          Accumulator& out) const {
    const float scale = to_half_x_ * params.scales[2].at(sequence, head) * params.output_scales[0];
    const float by_row[2] = {__fdividef(scale, row_factors_[0]),
                             __fdividef(scale, row_factors_[1])};
#pragma unroll
    for (int index = 0; index < cute::size(out); ++index) {
      out(index) *= by_row[gpu::half_of(index)];
    }
  }

 private:
  // Shared by the row's four lanes. The swizzle only reorders a row, so it can be ignored.
  template <class Element, int kHeadDim>
  __device__ __forceinline__ static float sum_of_magnitudes(
      const SwizzledTile<Element, kWarpgroupRows, kHeadDim>& tile, int row) {
    constexpr int kPanel = kPanelWidth<Element, kHeadDim>;
    __half2 sums{};  // of at most 32 numbers each, so they cannot overflow
#pragma unroll
    for (int column = 0; column < kHeadDim; column += 64) {
      const uint4 chunk = reinterpret_cast<const uint4*>(
          tile.data + (column / kPanel * kWarpgroupRows + row) * kPanel +
          column % kPanel)[lane_index() % 4];
      const auto add = [&](uint32_t word) {
        sums += __habs2(__nv_cvt_fp8x2_to_halfraw2(word & 0xffff, __NV_E4M3)) +
                __habs2(__nv_cvt_fp8x2_to_halfraw2(word >> 16, __NV_E4M3));
      };
      add(chunk.x), add(chunk.y), add(chunk.z), add(chunk.w);
    }
    float sum = __low2float(sums) + __high2float(sums);
    sum += __shfl_xor_sync(~0U, sum, 1);
    return sum + __shfl_xor_sync(~0U, sum, 2);
  }

  float to_half_x_;       // x / 2 s
  float row_factors_[2];  // 1 / 2 |q|
};

}  // namespace hastu::attention::sm90
