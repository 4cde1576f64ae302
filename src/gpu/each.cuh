// Runs a function object once for each index, for work that needs no cooperation between threads.
// Its call operator is HASTU_HOST_DEVICE, so that the CPU runs the same code in a loop.
#pragma once

#include <cstdint>

#include "core/portable.h"
#include "gpu/launch.cuh"

namespace hastu {

inline constexpr int kEachThreads = 256;

template <class Work>
__global__ void __launch_bounds__(kEachThreads) each_kernel(int64_t count, Work work) {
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
