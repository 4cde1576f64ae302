// The tensor cores through mma.sync, with every operand in registers.
#include "lab/probes/chains.cuh"
#include "lab/probes/each_probe.h"
#include "lab/probes/mma_sync.cuh"
#include "lab/probes/peaks.h"

namespace hastu::lab::probes {
namespace {

template <class Type>
struct Mma {
  using Value = float4;
  static constexpr int kSteps = 64;
  static constexpr double kFlop = 2 * 16 * 8 * (32 / Type::kBytes);

  __device__ Mma()
      : a{own_word<Type>(0), own_word<Type>(1), own_word<Type>(2), own_word<Type>(3)},
        b{own_word<Type>(4), own_word<Type>(5)} {}

  __device__ static float4 first(int chain) {
    return {1.0F + chain, 2.0F + chain, 3.0F + chain, 4.0F + chain};
  }
  __device__ void advance(float4& accumulator) const {
    if constexpr (std::is_same_v<Type, Fp8>) {
      // The compiler multiplies in FP16 and accumulates separately, so it would merge MMAs with
      // equal operands. Operands made from the accumulators are never equal.
      constexpr uint32_t kBelowOne = Fp8::kRandomBits | Fp8::kExponents;
      mma_sync<Type>(
          accumulator, a,
          {__float_as_uint(accumulator.x) & kBelowOne, __float_as_uint(accumulator.w) & kBelowOne});
    } else {
      mma_sync<Type>(accumulator, a, b);
    }
  }
  __device__ static uint32_t digest(float4 accumulator) { return digest_of(accumulator); }

  uint4 a;
  uint2 b;
};

template <class Type>
void measure(const Harness& harness, ProbeResult& result) {
  using Step = Mma<Type>;
  constexpr int kRounds = 512;
  const Grid grid{.blocks = harness.sms(), .threads = 512};
  result.figures.push_back(chain_latency<Step>(harness, names::latency_of(Type::kName)));
  result.figures.push_back(harness.time(run_chains<Step, 4>, grid, kRounds)
                               .teraflops(names::rate_of(Type::kName),
                                          warp_steps<Step>(grid, kRounds) * Step::kFlop,
                                          tensor_peak(harness.gpu(), Type::kBytes)));
}

}  // namespace

ProbeResult probe_mma(const Harness& harness) {
  ProbeResult result{.method =
                         "Chains of m16n8 products of random operands: one in one warp for the "
                         "latency, and four in each of 16 warps an SM for the rate."};
  measure<Fp16>(harness, result);
  measure<Bf16>(harness, result);
  measure<Tf32>(harness, result);
  if (harness.gpu().capability == 90) {
    measure<Fp8>(harness, result);
    result.method +=
        " Hopper has no FP8 mma.sync of its own: those figures are for two FP16 products, with the "
        "conversion of one operand.";
  } else {
    result.method += " FP8 is left out: it is built only for compute capability 9.0.";
  }
  return result;
}

}  // namespace hastu::lab::probes
