#include "core/cuda_check.h"
#include "core/runtime.h"
#include "parallel/gpu.h"

namespace hastu::parallel {

std::string select_gpu_for(int local_rank) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    runtime::current_gpu();  // throws, with the reason
    throw Error("no usable NVIDIA GPU; use {} to run on the CPU", option("device", "cpu"));
  }
  const int index = local_rank % count;
  check_cuda(cudaSetDevice(index), "the choice of a GPU");
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "a device query");
  return {properties.uuid.bytes, sizeof(properties.uuid.bytes)};
}

}  // namespace hastu::parallel
