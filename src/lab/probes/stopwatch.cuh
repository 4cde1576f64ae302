// Timing from inside a kernel, which leaves out the launch and the kernel's own set-up.
#pragma once

#include <cuda_runtime.h>

#include "lab/probes/harness.h"

namespace hastu::lab::probes {

inline constexpr int kMostThreads = 1024;  // per block

// A block's dynamic shared memory. Swizzled tiles need this alignment.
extern __shared__ __align__(1024) uint32_t shared_words[];

__device__ __forceinline__ uint32_t shared_base() {
  return static_cast<uint32_t>(__cvta_generic_to_shared(shared_words));
}

// Every thread of a block makes one and stops it.
class Stopwatch {
 public:
  __device__ Stopwatch() {
    __syncthreads();
    if (threadIdx.x == 0) {
      first_ns_ = nanoseconds();
      first_cycle_ = cycles();
    }
    __syncthreads();  // or busy warps could delay thread 0's reading
  }

  // `digest` must depend on all the timed work. The barrier takes it in, and so waits for that.
  __device__ void stop(Span& span, uint32_t digest = 0) const {
    const uint32_t any = __syncthreads_or(digest == 0x9e3779b9);
    if (threadIdx.x == 0) {
      const uint64_t last_cycle = cycles();
      span = {first_cycle_, last_cycle, first_ns_, nanoseconds(), sm(), any};
    }
  }

 private:
  __device__ static uint64_t cycles() {
    uint64_t value;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(value)::"memory");
    return value;
  }
  __device__ static uint64_t nanoseconds() {
    uint64_t value;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(value)::"memory");
    return value;
  }
  __device__ static uint32_t sm() {
    uint32_t value;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(value));
    return value;
  }

  uint64_t first_ns_ = 0;
  uint64_t first_cycle_ = 0;
};

inline constexpr int kChaseSteps = 32;  // per round: enough to hide the loop's own instructions

// The timed loop of a pointer chase, in which each load gives the next one's address.
template <class Step>
__device__ __forceinline__ void chase(int rounds, Step step) {
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int index = 0; index < kChaseSteps; ++index) step();
  }
}

}  // namespace hastu::lab::probes
