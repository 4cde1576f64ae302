#include "attention/sm90/packed_rows.cuh"
#include "core/tensor_map.h"

namespace hastu::attention::sm90 {

CUtensorMap encode_packed_rows(const Tensor& tensor, int rows_per_tile, int panel_columns) {
  static const auto encode = find_tensor_map_encoder();
  CUtensorMap map{};
  const cuuint64_t rows = tensor.size(0);
  if (rows == 0) return map;  // no tile will use it

  const size_t element_bytes = size_of(tensor.dtype());
  const cuuint64_t row_bytes = tensor.stride(0) * element_bytes;
  constexpr cuuint64_t kEdge = kEdgeRows;
  constexpr cuuint64_t kWrap = cuuint64_t{1} << 34;  // kEdge times this is 2^64
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(tensor.size(2)), kEdge, rows + 1,
                              static_cast<cuuint64_t>(tensor.size(1)), kEdge + 1};
  const cuuint64_t strides[] = {row_bytes, row_bytes, tensor.stride(1) * element_bytes,
                                (kWrap - row_bytes) % kWrap};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(panel_columns),
                            static_cast<cuuint32_t>(rows_per_tile), 1, 1, 1};
  const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  const CUresult status = encode(
      &map, element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16, 5,
      tensor.data(), sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
      panel_columns * element_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw Error("the driver refused a TMA map (error " + std::to_string(status) +
                ") for a tensor of shape " + to_string(tensor.shape()));
  }
  return map;
}

}  // namespace hastu::attention::sm90
