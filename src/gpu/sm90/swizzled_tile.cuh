// A tile in shared memory, as TMA writes it and wgmma reads it.
#pragma once

#include "gpu/transposed_layout.cuh"

namespace hastu {

// [rows, columns] in swizzled panels.
template <class Element, int kRows, int kColumns>
using TileLayout =
    decltype(cute::tile_to_shape(std::conditional_t<kColumns * sizeof(Element) % 128 == 0,
                                                    cute::GMMA::Layout_K_SW128_Atom<Element>,
                                                    cute::GMMA::Layout_K_SW64_Atom<Element>>{},
                                 cute::Shape<cute::Int<kRows>, cute::Int<kColumns>>{}));

template <class Element, int kRows, int kColumns>
struct alignas(1024) SwizzledTile {
  Element data[kRows * kColumns];

  __device__ auto view() {
    return cute::make_tensor(cute::make_smem_ptr(data), TileLayout<Element, kRows, kColumns>{});
  }
  // A view for ordinary loads and stores, which apply the swizzle themselves.
  __device__ auto addressable() { return cute::as_position_independent_swizzle_tensor(view()); }
  // wgmma transposes only 16-bit numbers, so a tile of FP8 values has to arrive that way.
  __device__ auto transposed() {
    if constexpr (sizeof(Element) == 1) {
      return cute::make_tensor(cute::make_smem_ptr(data), TileLayout<Element, kColumns, kRows>{});
    } else {
      return cute::make_tensor(cute::make_smem_ptr(data),
                               Transposed<TileLayout<Element, kRows, kColumns>, kRows, kColumns>{});
    }
  }
};

}  // namespace hastu
