// Describes a tensor to TMA, Hopper's copy engine.
#pragma once

#include <cuda.h>

#include <array>
#include <string>

#include "core/cuda_check.h"

namespace hastu {

// Asked of the runtime, so that the binary starts on a machine with no driver.
inline auto find_tensor_map_encoder() {
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                              cudaEnableDefault, nullptr),
             "a driver look-up");
  if (function == nullptr) throw Error("the NVIDIA driver has no TMA support; it needs CUDA 12");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

// The innermost dimension comes first, and has no stride.
template <int kRank>
struct TensorMapSpec {
  void* data;
  size_t element_bytes;  // 1 or 2
  std::array<cuuint64_t, kRank> sizes;
  std::array<cuuint64_t, kRank - 1> byte_strides;
  std::array<cuuint32_t, kRank> box;  // what one copy takes
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B;

  CUtensorMap encode() const {
    static const auto encoder = find_tensor_map_encoder();
    std::array<cuuint32_t, kRank> steps;
    steps.fill(1);
    CUtensorMap map{};
    const CUresult status = encoder(
        &map, element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16,
        kRank, data, sizes.data(), byte_strides.data(), box.data(), steps.data(),
        CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS) {
      throw Error("the driver refused a TMA map (error " + std::to_string(status) +
                  ") for rows of " + std::to_string(sizes[0]) + " numbers, " +
                  std::to_string(byte_strides[0]) + " bytes apart");
    }
    return map;
  }
};

}  // namespace hastu
