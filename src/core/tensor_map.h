// The driver's function that describes a tensor to TMA, Hopper's copy engine.
#pragma once

#include <cudaTypedefs.h>

#include "core/cuda_check.h"

namespace hastu {

// Asked of the runtime, so that the binary starts on a machine with no driver.
inline PFN_cuTensorMapEncodeTiled_v12000 find_tensor_map_encoder() {
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                              cudaEnableDefault, nullptr),
             "a driver look-up");
  if (function == nullptr) throw Error("the NVIDIA driver has no TMA support; it needs CUDA 12");
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

}  // namespace hastu
