// TMA copies between shared memory and one sequence of a packed [rows, heads, head_dim] tensor.
//
// A tile may run past its sequence's end. The hardware clips only at a tensor's edge, so the map
// gives every sequence an edge: it has two row coordinates with the same stride, and a last
// coordinate that steps back by R = 2^30 rows. Row r of the sequence [begin, begin + length) is
//
//   (R - length + r, begin + length),  at  (R - length + r) + (begin + length) - R = begin + r,
//
// and the first coordinate leaves its range exactly when r reaches the length. Past it, and past
// head_dim, loads give zeros and stores do nothing: a neighbour's NaN is never read.
//
// The step back wraps round the address space, as in Triton's ragged descriptors. A map could start
// R rows early instead, but a load that is clipped whole faults unless there is memory at the map's
// start.
#pragma once

#include <cute/arch/copy_sm90_tma.hpp>

#include "attention/gpu/pass.h"
#include "core/tensor.h"
#include "gpu/tensor_map.h"

namespace hastu::attention::sm90 {

// A swizzled row is 128 or 64 bytes, so a wider tile is stored as panels side by side.
template <class Element, int kWidth>
inline constexpr int kPanelWidth = (kWidth * sizeof(Element) % 128 == 0 ? 128 : 64) /
                                   sizeof(Element);

inline constexpr int kEdgeRows = 1 << 30;  // R

inline CUtensorMap encode_packed_rows(const Tensor& tensor, int rows_per_tile, int panel_columns) {
  const cuuint64_t rows = tensor.size(0);
  if (rows == 0) return {};  // no tile will use it

  const size_t element_bytes = size_of(tensor.dtype());
  const cuuint64_t row_bytes = tensor.stride(0) * element_bytes;
  constexpr cuuint64_t kEdge = kEdgeRows;
  constexpr cuuint64_t kWrap = cuuint64_t{1} << 34;  // kEdge times this is 2^64
  const TensorMapSpec<5> spec{
      .data = tensor.data(),
      .element_bytes = element_bytes,
      .sizes = {static_cast<cuuint64_t>(tensor.size(2)), kEdge, rows + 1,
                static_cast<cuuint64_t>(tensor.size(1)), kEdge + 1},
      .byte_strides = {row_bytes, row_bytes, tensor.stride(1) * element_bytes,
                       (kWrap - row_bytes) % kWrap},
      .box = {static_cast<cuuint32_t>(panel_columns), static_cast<cuuint32_t>(rows_per_tile), 1, 1,
              1},
      .swizzle = panel_columns * element_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
                                                      : CU_TENSOR_MAP_SWIZZLE_64B};
  return spec.encode();
}

struct TileAddress {
  gpu::Span sequence;
  int row;
  int head;
};

template <class Element, int kRows, int kHeadDim>
class PackedRows {
 public:
  static constexpr int kTileBytes = kRows * kHeadDim * sizeof(Element);

  PackedRows() = default;
  explicit PackedRows(const Tensor& tensor)
      : map_(encode_packed_rows(tensor, kRows, kPanel)), has_rows_(tensor.size(0) > 0) {}

  __device__ void prefetch_map() const {
    if (has_rows_) cute::prefetch_tma_descriptor(&map_);
  }

  // Signals kTileBytes on `barrier`. The rows may be part of a taller tile, of kTileRows.
  template <int kTileRows = kRows>
  __device__ void load(TileAddress from, Element* tile, uint64_t* barrier) const {
#pragma unroll
    for (int column = 0; column < kHeadDim; column += kPanel) {
      cute::SM90_TMA_LOAD_5D::copy(&map_, barrier,
                                   static_cast<uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL),
                                   tile + column * kTileRows, column, clipped_row(from),
                                   end_of(from), from.head, int{kEdgeRows});
    }
  }

  // The same, multicast to each block of the cluster that has a bit in `blocks`.
  __device__ void multicast(TileAddress from, Element* tile, uint64_t* barrier,
                            uint16_t blocks) const {
    static_assert(kHeadDim == kPanel);
    cute::SM90_TMA_LOAD_MULTICAST_5D::copy(
        &map_, barrier, blocks, static_cast<uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL), tile,
        0, clipped_row(from), end_of(from), from.head, int{kEdgeRows});
  }

  __device__ void store(const Element* tile, TileAddress to) const {
#pragma unroll
    for (int column = 0; column < kHeadDim; column += kPanel) {
      cute::SM90_TMA_STORE_5D::copy(&map_, tile + column * kRows, column, clipped_row(to),
                                    end_of(to), to.head, int{kEdgeRows});
    }
  }

 private:
  static constexpr int kPanel = kPanelWidth<Element, kHeadDim>;

  __device__ static int clipped_row(TileAddress at) {
    return kEdgeRows - at.sequence.length + at.row;
  }
  __device__ static int end_of(TileAddress at) {
    return at.sequence.begin + at.sequence.length;
  }

  CUtensorMap map_;
  bool has_rows_;
};

}  // namespace hastu::attention::sm90
