// The time of a barrier at which all threads arrive together, with no work in between.
#pragma once

#include "lab/probes/stopwatch.cuh"

namespace hastu::lab::probes {

inline constexpr int kBarriersARound = 16;
inline constexpr int kBarrierThreads = 256;  // per block, for the figures

// A Barrier is made from a mask of all lanes, which the compiler cannot see through.
template <class Barrier>
__global__ void __launch_bounds__(kMostThreads)
    repeat_barrier(Span* spans, uint32_t lanes, int rounds) {
  const Barrier barrier{lanes};
  const Stopwatch watch;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int phase = 0; phase < kBarriersARound; ++phase) barrier.pass(phase);
  }
  watch.stop(spans[blockIdx.x]);
}

template <class Barrier>
Figure barrier_cost(const Harness& harness, std::string name, const Grid& grid, int rounds) {
  return harness.time(repeat_barrier<Barrier>, grid, ~0U, rounds)
      .latency(std::move(name), rounds * kBarriersARound);
}

}  // namespace hastu::lab::probes
