// Swizzled tiles in shared memory, and the copies between them and one sequence of a packed
// [rows, heads, head_dim] tensor, 16 bytes a thread.
#pragma once

#include <cute/tensor.hpp>

#include "attention/gpu/pass.h"
#include "core/tensor.h"
#include "gpu/transposed_layout.cuh"

namespace hastu::attention::sm80 {

// A swizzled row is at most 128 bytes, so a wider tile is stored as panels side by side.
HASTU_HOST_DEVICE constexpr int panel_width(int head_dim) {
  return head_dim < 64 ? head_dim : 64;
}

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

// Some rows of one head of one sequence. A tile may run past them.
struct TileAddress {
  gpu::Span sequence;
  Interval rows;
  int head;
};

template <class Element>
class PackedRows {
 public:
  PackedRows() = default;
  explicit PackedRows(const Tensor& tensor)
      : data_(tensor.data<Element>()),
        row_stride_(tensor.stride(0)),
        head_stride_(tensor.stride(1)),
        head_dim_(static_cast<int>(tensor.size(2))) {}

  // Starts cp.async copies by the block's kThreads. What lies outside the rows or head_dim becomes
  // zero, so a neighbour's NaN is never read.
  template <int kThreads, class Tile>
  __device__ __forceinline__ void load(TileAddress from, Tile tile) const {
    for_each_vector<kThreads>(from, tile, [](const Vector& global, Vector& shared, bool inside) {
      cute::SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<Vector>::copy(global, shared, inside);
    });
  }

  template <int kThreads, class Tile>
  __device__ __forceinline__ void store(Tile tile, TileAddress to) const {
    for_each_vector<kThreads>(to, tile, [](Vector& global, const Vector& shared, bool inside) {
      if (inside) global = shared;
    });
  }

 private:
  using Vector = uint4;
  static constexpr int kVectorElements = sizeof(Vector) / sizeof(Element);

  template <int kThreads, class Tile, class Visitor>
  __device__ __forceinline__ void for_each_vector(TileAddress at, Tile tile, Visitor visit) const {
    constexpr int kRows = decltype(cute::size<0>(tile))::value;
    constexpr int kHeadDim = decltype(cute::size<1>(tile))::value;
    constexpr int kPanel = panel_width(kHeadDim);
    constexpr int kThreadsPerRow = kPanel / kVectorElements;
    constexpr int kRowStep = kThreads / kThreadsPerRow;
    static_assert(kRows % kRowStep == 0 && kRowStep % 8 == 0,
                  "a thread's vectors must lie whole swizzle periods apart");
    const int row = threadIdx.x / kThreadsPerRow;
    const int column = threadIdx.x % kThreadsPerRow * kVectorElements;
    const int rows_left = at.rows.end - at.rows.begin - row;
    Element* global = data_ + (at.sequence.begin + at.rows.begin + row) * row_stride_ +
                      at.head * head_stride_ + column;
    Element* shared = &tile(row, column);
#pragma unroll
    for (int down = 0; down < kRows; down += kRowStep) {
#pragma unroll
      for (int right = 0; right < kHeadDim; right += kPanel) {
        visit(*reinterpret_cast<Vector*>(global + down * row_stride_ + right),
              *reinterpret_cast<Vector*>(shared + tile.layout()(down, right)),
              down < rows_left && column + right < head_dim_);
      }
    }
  }

  Element* data_;
  int64_t row_stride_, head_stride_;
  int head_dim_;
};

}  // namespace hastu::attention::sm80
