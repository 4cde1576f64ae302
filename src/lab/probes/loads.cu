// Copies to shared memory by way of registers, and ldmatrix, which takes them out again.
#include "lab/probes/each_probe.h"
#include "lab/probes/global_read.cuh"
#include "lab/probes/peaks.h"
#include "lab/probes/pipeline.cuh"

namespace hastu::lab::probes {
namespace {

using namespace pipeline;

__device__ void store_shared(uint32_t address, uint4 words) {
  asm volatile("st.volatile.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words.x),
               "r"(words.y), "r"(words.z), "r"(words.w)
               : "memory");
}

// A tile in flight takes registers, so there is only one.
struct PlainLoads {
  using Source = const uint4*;
  static constexpr uint32_t kAhead = 1;

  __device__ explicit PlainLoads(Source data) : own(data + threadIdx.x) {}
  __device__ void start(uint32_t tile) {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      held[vector] = PastL1::at(own + source_offset(tile) / 16 + vector * kThreads);
    }
  }
  __device__ void await(uint32_t tile) {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      store_shared(stage_address(tile) + (vector * kThreads + threadIdx.x) * 16, held[vector]);
    }
  }
  __device__ void drain(uint32_t tile) {
    await(tile);
  }

  Source own;
  uint4 held[kVectors];
};

__global__ void copy_by_load(Span* spans, const uint4* data, uint32_t lines) {
  const Stopwatch watch;
#pragma unroll 1
  for (uint32_t line = 0; line < lines; ++line) {
    store_shared(shared_base(), PastL1::at(data + line * 8));
  }
  watch.stop(spans[blockIdx.x]);
}

Figure ldmatrix_bandwidth(const Harness& harness) {
  const Sweep sweep{.bytes = kTileBytes, .lane_bytes = 16, .rounds = 512};
  const Grid grid{.blocks = harness.sms(), .threads = kMostThreads, .shared_bytes = sweep.reach()};
  return harness.time(read_shared<Ldmatrix>, grid, sweep)
      .bytes_per_cycle("ldmatrix_bandwidth", 512 * sweep.warp_loads(grid), kSharedBytesPerCycle);
}

}  // namespace

ProbeResult probe_loads(const Harness& harness) {
  const RandomData data(harness, source_bytes(harness));
  const Timings latency =
      harness.time(copy_by_load, {.threads = 1, .shared_bytes = 16}, data.as<uint4>(), kLines);
  ProbeResult result{
      .method = std::string("Plain loads and stores, one tile ahead, in registers.") + kMethod,
      .figures = measure<PlainLoads>(harness, latency, data.as<uint4>())};
  result.figures.push_back(ldmatrix_bandwidth(harness));
  return result;
}

}  // namespace hastu::lab::probes
