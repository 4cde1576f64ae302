// FP32 fused multiply-adds.
#include "lab/probes/chains.cuh"
#include "lab/probes/each_probe.h"
#include "lab/probes/peaks.h"

namespace hastu::lab::probes {
namespace {

// x * x - 1.9 wanders between -1.9 and 1.71 for ever, so the bits keep changing.
struct Fma {
  using Value = float;
  static constexpr int kSteps = 256;
  static constexpr double kFlop = 64;  // per warp and step

  __device__ static float first(int chain) { return __uint_as_float(own_word<Tf32>(chain)); }
  __device__ void advance(float& x) const { x = fmaf(x, x, -1.9F); }
  __device__ static uint32_t digest(float x) { return __float_as_uint(x); }
};

}  // namespace

Timings time_fmas(const Harness& harness, FmaChains chains, const Grid& grid, int rounds) {
  return harness.time(chains == FmaChains::kOne ? run_chains<Fma, 1> : run_chains<Fma, 8>, grid,
                      rounds);
}

Figure fma_rate(const Harness& harness, FmaChains chains, const Grid& grid, std::string name,
                int rounds) {
  return time_fmas(harness, chains, grid, rounds)
      .teraflops(std::move(name), warp_steps<Fma>(grid, rounds) * Fma::kFlop,
                 fp32_peak(harness.gpu()));
}

ProbeResult probe_fma(const Harness& harness) {
  constexpr int kRounds = 512;
  const Grid grid{.blocks = harness.sms(), .threads = kMostThreads};
  Figure rate = fma_rate(harness, FmaChains::kEight, grid, names::rate_of(names::kFp32), kRounds);
  return {
      .method =
          "Chains of dependent FFMAs: one in one warp for the latency, and eight in each of 32 "
          "warps an SM for the rate.",
      .figures = {chain_latency<Fma>(harness, names::latency_of(names::kFp32)), std::move(rate)}};
}

}  // namespace hastu::lab::probes
