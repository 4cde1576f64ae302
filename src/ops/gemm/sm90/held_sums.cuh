// A warp's 16 rows of a finished tile, rounded and kept in registers while the next tile is summed.
// They leave a panel at a time, and what the next sums will be added to takes their place.
#pragma once

#include <cutlass/numeric_conversion.h>

#include <cute/arch/copy_sm75.hpp>

#include "core/silu.h"
#include "gpu/sm90/swizzled_tile.cuh"
#include "gpu/warp.cuh"
#include "ops/gemm/sm90/matrix_map.cuh"

namespace hastu::ops::sm90 {

inline constexpr int kPanels = 4;  // side by side in a tile

template <class Element>
class HeldSums {
 public:
  using Panel = SwizzledTile<Element, kFragmentRows, kPanelColumns>;

  // Once every panel has its addend.
  template <class Fragment>
  __device__ __forceinline__ void hold(const Fragment& sums, Corner corner) {
#pragma unroll
    for (int word = 0; word < kPanels * kPanelWords; ++word) {
      const float2 addend = widened(words_[word]);
      words_[word] = rounded(sums(2 * word) + addend.x, sums(2 * word + 1) + addend.y);
    }
    corner_ = corner;
  }

  __device__ __forceinline__ bool empty() const {
    return corner_.row < 0;
  }
  __device__ __forceinline__ Corner corner() const {
    return corner_;
  }

  __device__ __forceinline__ void write(int panel, Panel& to) const {
    write_each(panel, to, [](uint32_t word) { return word; });
  }
  // Of the rounded sums, so that SiLU of the stored ones gives the same bits again.
  __device__ __forceinline__ void write_silu(int panel, Panel& to) const {
    write_each(panel, to, [](uint32_t word) {
      const float2 sums = widened(word);
      return rounded(Silu::of(sums.x).value, Silu::of(sums.y).value);
    });
  }

  __device__ __forceinline__ void take_addend(int panel, Panel& from) {
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      uint32_t* words = words_ + panel * kPanelWords + 4 * square;
      cute::SM75_U32x4_LDSM_N::copy(place(from, square), words[0], words[1], words[2], words[3]);
    }
  }
  // Each lane brings two of the panel's columns, in order.
  __device__ __forceinline__ void take_bias(int panel, uint32_t two_columns) {
#pragma unroll
    for (int word = 0; word < kPanelWords; word += 2) {
      uint32_t* both_rows = words_ + panel * kPanelWords + word;
      both_rows[0] = both_rows[1] = __shfl_sync(~0U, two_columns, 2 * word + lane_index() % 4);
    }
  }

 private:
  using Pair = cutlass::Array<Element, 2>;
  static constexpr int kSquares = kPanelColumns / kFragmentRows;  // one stmatrix or ldmatrix each
  static constexpr int kPanelWords = 4 * kSquares;

  __device__ __forceinline__ static cute::uint128_t& place(Panel& panel, int square) {
    return reinterpret_cast<cute::uint128_t&>(
        panel.addressable()(lane_index() % 16, 16 * square + lane_index() / 16 * 8));
  }

  template <class Function>
  __device__ __forceinline__ void write_each(int panel, Panel& to, Function of) const {
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      const uint32_t* words = words_ + panel * kPanelWords + 4 * square;
      cute::SM90_U32x4_STSM_N::copy(of(words[0]), of(words[1]), of(words[2]), of(words[3]),
                                    place(to, square));
    }
  }

  __device__ __forceinline__ static uint32_t rounded(float first, float second) {
    const Pair pair = cutlass::NumericArrayConverter<Element, float, 2>()({first, second});
    return reinterpret_cast<const uint32_t&>(pair);
  }
  __device__ __forceinline__ static float2 widened(uint32_t word) {
    const auto floats =
        cutlass::NumericArrayConverter<float, Element, 2>()(reinterpret_cast<const Pair&>(word));
    return {floats[0], floats[1]};
  }

  uint32_t words_[kPanels * kPanelWords];
  Corner corner_{-1, 0};
};

}  // namespace hastu::ops::sm90
