// A tile in shared memory, as cp.async writes it and ldmatrix reads it.
#pragma once

#include "attention/sm80/packed_rows.cuh"
#include "gpu/transposed_layout.cuh"

namespace hastu::attention::sm80 {

// [rows, head_dim], in panels of at most 64 columns whose 16-byte chunks are swizzled so that
// ldmatrix reads 8 rows without a bank conflict.
template <class Element, int kRows, int kHeadDim>
struct alignas(128) SharedTile {
  static constexpr int kPanel = panel_width(kHeadDim);
  using Layout = decltype(cute::tile_to_shape(
      cute::composition(cute::Swizzle < kPanel == 64 ? 3 : 2, 3, 3 > {},
                        cute::Layout<cute::Shape<cute::_8, cute::Int<kPanel>>,
                                     cute::Stride<cute::Int<kPanel>, cute::_1>>{}),
      cute::Shape<cute::Int<kRows>, cute::Int<kHeadDim>>{}));

  Element data[kRows * kHeadDim];

  __device__ auto view() { return cute::make_tensor(cute::make_smem_ptr(data), Layout{}); }
  __device__ auto transposed() {
    return cute::make_tensor(cute::make_smem_ptr(data), Transposed<Layout, kRows, kHeadDim>{});
  }
  // Rows [kCount * index, kCount * (index + 1)), kCount being whole swizzle periods.
  template <int kCount>
  __device__ auto rows(int index) {
    using Corner = cute::Tile<cute::Int<kCount>, cute::Int<kHeadDim>>;
    return cute::make_tensor(cute::make_smem_ptr(data + index * kCount * kPanel),
                             cute::composition(Layout{}, Corner{}));
  }
};

}  // namespace hastu::attention::sm80
