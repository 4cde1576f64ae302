// Copies of whole tiles to shared memory, which one thread issues to the TMA unit.
#include "gpu/tensor_map.h"
#include "lab/probes/each_probe.h"
#include "lab/probes/pipeline.cuh"

namespace hastu::lab::probes {
namespace {

using namespace pipeline;

constexpr uint32_t kRowBytes = 128;

// `data` as rows of 128 bytes, of which a copy takes the first `box_bytes` of `box_rows`.
CUtensorMap map_of(void* data, size_t bytes, uint32_t box_bytes, uint32_t box_rows) {
  const TensorMapSpec<2> spec{
      .data = data,
      .element_bytes = 2,
      .sizes = {kRowBytes / 2, bytes / kRowBytes},
      .byte_strides = {kRowBytes},
      .box = {box_bytes / 2, box_rows},
      .swizzle = box_bytes == kRowBytes ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE};
  return spec.encode();
}

__device__ void copy_box(uint32_t to, const CUtensorMap& map, uint32_t row, uint32_t bytes,
                         Mbarrier barrier) {
  barrier.arrive_expecting(bytes);
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
      "l"(&map), "r"(0), "r"(row), "r"(barrier.address)
      : "memory");
}

struct Tma {
  using Source = CUtensorMap;
  static constexpr uint32_t kAhead = kStages - 1;

  __device__ explicit Tma(const CUtensorMap& source) : map(source) {
    if (threadIdx.x != 0) return;
    for (uint32_t stage = 0; stage < kStages; ++stage) barrier(stage).initialise(1);
  }
  __device__ void start(uint32_t tile) {
    if (threadIdx.x == 0) {
      copy_box(stage_address(tile), map, source_offset(tile) / kRowBytes, kTileBytes,
               barrier(tile));
    }
    __syncwarp();
  }
  __device__ void await(uint32_t tile) { barrier(tile).wait(tile / kStages); }
  __device__ void drain(uint32_t tile) {
    for (uint32_t ahead = 0; ahead < kAhead; ++ahead) await(tile + ahead);
  }
  __device__ static Mbarrier barrier(uint32_t tile) {
    return {shared_base() + kRingBytes + tile % kStages * Mbarrier::kBytes};
  }

  const CUtensorMap& map;
};

__global__ void copy_by_tma(Span* spans, const __grid_constant__ CUtensorMap map, uint32_t lines) {
  const Mbarrier barrier{shared_base() + kRowBytes};
  barrier.initialise(1);
  const Stopwatch watch;
#pragma unroll 1
  for (uint32_t line = 0; line < lines; ++line) {
    copy_box(shared_base(), map, line, 16, barrier);
    barrier.wait(line);
  }
  watch.stop(spans[blockIdx.x]);
}

}  // namespace

ProbeResult probe_tma(const Harness& harness) {
  const size_t bytes = source_bytes(harness);
  const RandomData data(harness, bytes);
  const Timings latency =
      harness.time(copy_by_tma, {.threads = 1, .shared_bytes = kRowBytes + Mbarrier::kBytes},
                   map_of(data.as<void>(), bytes, 16, 1), kLines);
  const CUtensorMap tiles = map_of(data.as<void>(), bytes, kRowBytes, kTileBytes / kRowBytes);
  return {.method = std::string("Tensor copies by one thread, three tiles ahead.") + kMethod,
          .figures = measure<Tma>(harness, latency, tiles)};
}

}  // namespace hastu::lab::probes
