// A barrier in shared memory, whose phases alternate in parity.
#pragma once

#include "lab/probes/stopwatch.cuh"

namespace hastu::lab::probes {

struct Mbarrier {
  static constexpr uint32_t kBytes = 8;

  // By one thread, and before a __syncthreads.
  __device__ void initialise(uint32_t arrivals) const {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");  // so that TMA sees it
#endif
  }

  __device__ void arrive() const {
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(address)
                 : "memory");
  }

  // The phase then also waits for copies of so many bytes. Only on sm90.
  __device__ void arrive_expecting(uint32_t bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Until phase number `phase` is over. Seconds of waiting end the kernel with an error.
  __device__ void wait(uint32_t phase) const {
    if (is_over(phase)) return;
    const long long start = clock64();
    while (!is_over(phase)) {
      if (clock64() - start > 4'000'000'000) __trap();
    }
  }

  __device__ bool is_over(uint32_t phase) const {
    uint32_t over;
    asm volatile(
        "{ .reg .pred over;"
#if __CUDA_ARCH__ >= 900
        "mbarrier.try_wait.parity.shared.b64 over, [%1], %2;"
#else
        "mbarrier.test_wait.parity.shared.b64 over, [%1], %2;"
#endif
        "selp.u32 %0, 1, 0, over; }"
        : "=r"(over)
        : "r"(address), "r"(phase % 2)
        : "memory");
    return over != 0;
  }

  uint32_t address;
};

}  // namespace hastu::lab::probes
