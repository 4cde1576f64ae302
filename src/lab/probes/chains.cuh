// Chains of dependent instructions. One chain in one warp shows an instruction's latency, and many
// in many warps its throughput.
#pragma once

#include "lab/probes/operands.cuh"

namespace hastu::lab::probes {

// A Step has a chain's `Value`, makes its `first` one, `advance`s it and `digest`s it. A round is
// kSteps steps, enough to hide the loop's own instructions.
template <class Step, int kChains>
__global__ void __launch_bounds__(kMostThreads) run_chains(Span* spans, int rounds) {
  const Step step;
  typename Step::Value values[kChains];
#pragma unroll
  for (int chain = 0; chain < kChains; ++chain) values[chain] = Step::first(chain);

  const Stopwatch watch;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int index = 0; index < Step::kSteps; ++index) step.advance(values[index % kChains]);
  }
  uint32_t digest = 0;
#pragma unroll
  for (int chain = 0; chain < kChains; ++chain) digest ^= Step::digest(values[chain]);
  watch.stop(spans[blockIdx.x], digest);
}

template <class Step>
double warp_steps(const Grid& grid, int rounds) {
  return static_cast<double>(grid.blocks) * (grid.threads / 32) * rounds * Step::kSteps;
}

template <class Step>
Figure chain_latency(const Harness& harness, std::string name) {
  constexpr int kRounds = 256;
  return harness.time(run_chains<Step, 1>, {}, kRounds)
      .latency(std::move(name), kRounds * Step::kSteps);
}

}  // namespace hastu::lab::probes
