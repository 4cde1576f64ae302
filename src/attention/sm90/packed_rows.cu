#include "attention/sm90/packed_rows.cuh"
#include "gpu/tensor_map.h"

namespace hastu::attention::sm90 {

CUtensorMap encode_packed_rows(const Tensor& tensor, int rows_per_tile, int panel_columns) {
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

}  // namespace hastu::attention::sm90
