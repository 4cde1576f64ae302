// A tile in shared memory, as TMA writes it and wgmma reads it.
#pragma once

#include "attention/gpu/transposed_layout.cuh"

namespace hastu::attention::sm90 {

// [rows, head_dim] in swizzled panels.
template <class Element, int kRows, int kHeadDim>
using TileLayout = decltype(cute::tile_to_shape(
    std::conditional_t<kHeadDim * sizeof(Element) >= 128, cute::GMMA::Layout_K_SW128_Atom<Element>,
                       cute::GMMA::Layout_K_SW64_Atom<Element>>{},
    cute::Shape<cute::Int<kRows>, cute::Int<kHeadDim>>{}));

template <class Element, int kRows, int kHeadDim>
struct alignas(1024) SharedTile {
  Element data[kRows * kHeadDim];

  __device__ auto view() {
    return cute::make_tensor(cute::make_smem_ptr(data), TileLayout<Element, kRows, kHeadDim>{});
  }
  // For threads that work out its addresses themselves.
  __device__ auto addressable() { return cute::as_position_independent_swizzle_tensor(view()); }
  // wgmma transposes only 16-bit numbers, so a tile of FP8 values has to arrive that way.
  __device__ auto transposed() {
    if constexpr (sizeof(Element) == 1) {
      return cute::make_tensor(cute::make_smem_ptr(data), TileLayout<Element, kHeadDim, kRows>{});
    } else {
      return cute::make_tensor(
          cute::make_smem_ptr(data),
          gpu::Transposed<TileLayout<Element, kRows, kHeadDim>, kRows, kHeadDim>{});
    }
  }
};

}  // namespace hastu::attention::sm90
