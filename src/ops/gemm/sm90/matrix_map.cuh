// TMA copies between a dense matrix and swizzled panels of it in shared memory.
// Past the matrix's edges, loads give zeros and stores do nothing.
#pragma once

#include <cute/arch/copy_sm90_tma.hpp>

#include "core/tensor.h"
#include "gpu/tensor_map.h"

namespace hastu::ops::sm90 {

inline constexpr int kPanelBytes = 128;                // of a row: the widest that can be swizzled
inline constexpr int kPanelColumns = kPanelBytes / 2;  // of 16-bit numbers

struct Corner {
  int row, column;

  __device__ Corner of_panel(int panel) const { return {row, column + panel * kPanelColumns}; }
};

class MatrixMap {
 public:
  MatrixMap(const Tensor& matrix, uint32_t panel_rows) {
    const cuuint64_t rows = matrix.size(0), columns = matrix.size(1);
    const auto bytes = static_cast<uint32_t>(size_of(matrix.dtype()));
    const TensorMapSpec<2> spec{.data = matrix.data(),
                                .element_bytes = bytes,
                                .sizes = {columns, rows},
                                .byte_strides = {bytes * columns},
                                .box = {kPanelBytes / bytes, panel_rows}};
    map_ = spec.encode();
  }

  __device__ void load(Corner from, void* panel, uint64_t* barrier) const {
    cute::SM90_TMA_LOAD_2D::copy(&map_, barrier, kNoHint, panel, from.column, from.row);
  }
  // The same, multicast to each block of the cluster that has a bit in `blocks`.
  __device__ void multicast(Corner from, void* panel, uint64_t* barrier, uint16_t blocks) const {
    cute::SM90_TMA_LOAD_MULTICAST_2D::copy(&map_, barrier, blocks, kNoHint, panel, from.column,
                                           from.row);
  }
  __device__ void store(const void* panel, Corner to) const {
    cute::SM90_TMA_STORE_2D::copy(&map_, panel, to.column, to.row);
  }

 private:
  static constexpr auto kNoHint = static_cast<uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL);

  CUtensorMap map_;
};

}  // namespace hastu::ops::sm90
