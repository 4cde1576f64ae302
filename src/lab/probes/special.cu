// The special-function unit's tanh and ex2, on which SiLU and softmax rest, and the conversions
// that round their results for the next GEMM.
#include "lab/probes/chains.cuh"
#include "lab/probes/each_probe.h"
#include "lab/probes/peaks.h"

namespace hastu::lab::probes {
namespace {

template <class Type, int kCount>
struct Function {
  using Value = uint32_t;
  static constexpr int kSteps = 64;
  static constexpr int kResults = kCount;  // per thread and step

  __device__ static uint32_t first(int chain) { return own_word<Type>(chain); }
  __device__ static uint32_t digest(uint32_t x) { return x; }
};

struct TanhF32 : Function<Tf32, 1> {
  __device__ void advance(uint32_t& x) const { asm("tanh.approx.f32 %0, %0;" : "+r"(x)); }
};
struct TanhF16x2 : Function<Fp16, 2> {
  __device__ void advance(uint32_t& x) const { asm("tanh.approx.f16x2 %0, %0;" : "+r"(x)); }
};

// A chain of these soon reaches infinity. The unit takes as long over that as over any value,
// whereas an instruction that kept the chain finite would be timed too.
struct Ex2F32 : Function<Tf32, 1> {
  __device__ void advance(uint32_t& x) const { asm("ex2.approx.ftz.f32 %0, %0;" : "+r"(x)); }
};
struct Ex2F16x2 : Function<Fp16, 2> {
  __device__ void advance(uint32_t& x) const { asm("ex2.approx.f16x2 %0, %0;" : "+r"(x)); }
};

struct ToF16x2 : Function<Tf32, 2> {
  __device__ void advance(uint32_t& x) const { asm("cvt.rn.f16x2.f32 %0, %0, %0;" : "+r"(x)); }
};
struct ToE4m3x2 : Function<Tf32, 2> {
  __device__ void advance([[maybe_unused]] uint32_t& x) const {
#if __CUDA_ARCH__ >= 900
    asm("{ .reg .b16 pair; cvt.rn.satfinite.e4m3x2.f32 pair, %0, %0; mov.b32 %0, {pair, 0}; }"
        : "+r"(x));
#else
    __trap();
#endif
  }
};

template <class Step>
void measure(const Harness& harness, const char* name, ProbeResult& result) {
  constexpr int kRounds = 128;
  const Grid grid{.blocks = harness.sms(), .threads = kMostThreads};
  const Timings timings = harness.time(run_chains<Step, 4>, grid, kRounds);
  Figure rate{.name = names::rate_of(name),
              .unit = "results/cycle/SM",
              .sample = timings.per_cycle(warp_steps<Step>(grid, kRounds) * 32 * Step::kResults),
              .sm_mhz = timings.mhz()};
  if (Step::kResults == 1) rate.peak = kSpecialResultsPerCycle;  // none is published for pairs
  result.figures.push_back(chain_latency<Step>(harness, names::latency_of(name)));
  result.figures.push_back(rate);
}

}  // namespace

ProbeResult probe_special(const Harness& harness) {
  ProbeResult result{
      .method =
          "Chains of tanh.approx, ex2.approx and cvt from f32: one in one warp for the latency, "
          "and four in each of 32 warps an SM for the rate. A packed pair counts as "
          "two results."};
  measure<TanhF32>(harness, "tanh_f32", result);
  measure<TanhF16x2>(harness, "tanh_f16x2", result);
  measure<Ex2F32>(harness, "ex2_f32", result);
  measure<Ex2F16x2>(harness, "ex2_f16x2", result);
  measure<ToF16x2>(harness, "to_f16x2", result);
  if (harness.gpu().capability == 90) {
    measure<ToE4m3x2>(harness, "to_e4m3x2", result);
  } else {
    result.method += " e4m3 is left out: it is built only for compute capability 9.0.";
  }
  return result;
}

}  // namespace hastu::lab::probes
