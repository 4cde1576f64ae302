// The tensor cores through wgmma, with both operands in shared memory.
#include <cute/arch/mma_sm90_gmma.hpp>
#include <utility>

#include "lab/probes/each_probe.h"
#include "lab/probes/operands.cuh"
#include "lab/probes/peaks.h"

namespace hastu::lab::probes {
namespace {

namespace gmma = cute::SM90::GMMA;
constexpr gmma::Major kByK = gmma::Major::K;

template <class Type>
struct Instruction;
template <>
struct Instruction<Fp16> : gmma::MMA_64x256x16_F32F16F16_SS<kByK, kByK> {};
template <>
struct Instruction<Bf16> : gmma::MMA_64x256x16_F32BF16BF16_SS<kByK, kByK> {};
template <>
struct Instruction<Tf32> : gmma::MMA_64x256x8_F32TF32TF32_SS_TN<> {};
template <>
struct Instruction<Fp8> : gmma::MMA_64x256x32_F32E4M3E4M3_SS_TN<> {};

// A has 64 rows and B 256. A row has 128 bytes, of which one wgmma takes 32.
constexpr uint32_t kABytes = 64 * 128;
constexpr uint32_t kTileBytes = kABytes + 256 * 128;
constexpr int kAccumulators = 128;  // per thread
constexpr int kWarpgroup = 128;
constexpr int kRounds = 512;
constexpr int kBatch = 8;

// wgmma's matrix descriptor: the address, the leading offset and the stride between groups of 8
// rows, all in units of 16 bytes, and then the 128-byte swizzle mode.
__device__ uint64_t descriptor(uint32_t address) {
  return (address & 0x3ffff) / 16 | uint64_t{1} << 16 | uint64_t{1024 / 16} << 32 |
         uint64_t{1} << 62;
}

template <class Type, size_t... kIndex>
__device__ __forceinline__ void multiply(uint32_t a, uint32_t b,
                                         float (&accumulators)[kAccumulators],
                                         std::index_sequence<kIndex...>) {
  Instruction<Type>::fma(descriptor(a), descriptor(b), accumulators[kIndex]...);
}

// Each round issues kMmas, and then waits until at most kPending rounds are unfinished.
template <class Type, int kMmas, int kPending>
__global__ void __launch_bounds__(2 * kWarpgroup, 1) run_wgmma(Span* spans, int rounds) {
  fill_shared<Type>(kTileBytes);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  float accumulators[kAccumulators] = {};
#pragma unroll
  for (int index = 0; index < kAccumulators; ++index)
    cute::warpgroup_fence_operand(accumulators[index]);

  const Stopwatch watch;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    cute::warpgroup_arrive();
#pragma unroll
    for (int mma = 0; mma < kMmas; ++mma) {
      const uint32_t a = shared_base() + mma % 4 * 32;
      multiply<Type>(a, a + kABytes, accumulators, std::make_index_sequence<kAccumulators>());
    }
    cute::warpgroup_commit_batch();
    cute::warpgroup_wait<kPending>();
  }
  cute::warpgroup_wait<0>();
  uint32_t digest = 0;
#pragma unroll
  for (int index = 0; index < kAccumulators; ++index) {
    cute::warpgroup_fence_operand(accumulators[index]);
    digest ^= __float_as_uint(accumulators[index]);
  }
  watch.stop(spans[blockIdx.x], digest);
}

constexpr Grid kOneWarpgroup{.threads = kWarpgroup, .shared_bytes = kTileBytes};

template <class Type>
void measure(const Harness& harness, ProbeResult& result) {
  const auto kernel = run_wgmma<Type, kBatch, 1>;
  result.figures.push_back(harness.time(kernel, kOneWarpgroup, kRounds)
                               .latency(names::latency_of(Type::kName), kRounds * kBatch));

  const Grid grid{.blocks = harness.sms(), .threads = 2 * kWarpgroup, .shared_bytes = kTileBytes};
  const double wgmmas = 2.0 * grid.blocks * kRounds * kBatch;
  const double flop = wgmmas * 2 * 64 * 256 * (32 / Type::kBytes);
  result.figures.push_back(
      harness.time(kernel, grid, kRounds)
          .teraflops(names::rate_of(Type::kName), flop, tensor_peak(harness.gpu(), Type::kBytes)));
}

}  // namespace

ProbeResult probe_wgmma(const Harness& harness) {
  ProbeResult result{.method =
                         "A chain of m64n256 products of random operands in shared memory: in one "
                         "warpgroup for the latency, and in two an SM for the rate. The round trip "
                         "waits for each product before it issues the next."};
  measure<Fp16>(harness, result);
  measure<Bf16>(harness, result);
  measure<Tf32>(harness, result);
  measure<Fp8>(harness, result);
  result.figures.push_back(harness.time(run_wgmma<Fp16, 1, 0>, kOneWarpgroup, kRounds)
                               .latency("fp16_round_trip", kRounds));
  return result;
}

}  // namespace hastu::lab::probes
