// Runs a function object once for each index, for work that needs no cooperation between threads.
// Its call operator is HASTU_HOST_DEVICE, so that the CPU runs the same code in a loop.
#pragma once

#include <cstdint>

#include "core/portable.h"
#include "gpu/launch.cuh"

namespace hastu {

inline constexpr int kEachThreads = 256;

// Before Hopper ptxas spills to fit more blocks on an SM, unless it is told that one is enough.
#if __CUDA_ARCH__ < 900
inline constexpr int kLeastEachBlocks = 1;
#else
inline constexpr int kLeastEachBlocks = 0;
#endif

template <class Work>
__global__ void __launch_bounds__(kEachThreads, kLeastEachBlocks)
    each_kernel(int64_t count, Work work) {
  await_previous_kernel();
  const int64_t index = int64_t{blockIdx.x} * kEachThreads + threadIdx.x;
  if (index < count) work(index);
}

template <class Work>
void launch_each(const Device& device, const char* name, int64_t count, const Work& work) {
  launch(device, name, each_kernel<Work>,
         {.blocks = dim3(ceil_div(count, kEachThreads)), .threads = kEachThreads}, count, work);
}

}  // namespace hastu
