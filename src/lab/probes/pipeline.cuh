// A matrix kernel's main loop in miniature: tiles go from L2 into a ring in shared memory, and from
// there through ldmatrix into mma.sync. The three ways to copy differ only in their Copier:
//
//   Source        what a kernel is given to copy from
//   kAhead        how many tiles are in flight while one is used
//   start(tile)   begins a copy
//   await(tile)   waits for this thread's part of it
//   drain(tile)   waits for the copies from `tile` on
#pragma once

#include <algorithm>

#include "lab/probes/mbarrier.cuh"
#include "lab/probes/mma_sync.cuh"
#include "lab/probes/shared_read.cuh"

namespace hastu::lab::probes::pipeline {

inline constexpr int kThreads = 256;
inline constexpr uint32_t kTileBytes = 16384;
inline constexpr uint32_t kStages = 4;
inline constexpr uint32_t kRingBytes = kStages * kTileBytes;
inline constexpr int kVectors = kTileBytes / 16 / kThreads;  // per thread and tile
inline constexpr uint32_t kTiles = 1024;                     // per block and launch
// Enough MMAs that, on an H100, they take about as long as the copy.
inline constexpr int kFragments = 16;  // per warp and tile, each in four MMAs

// The latency kernels copy 16 bytes from each of so many lines in turn.
inline constexpr uint32_t kLines = 2048;

// Each block goes round a ring of its own in global memory too, so the whole stays in L2.
inline size_t source_bytes(const Harness& harness) {
  return size_t{kRingBytes} * std::max<uint32_t>(harness.sms(), kLines * 128 / kRingBytes);
}
__device__ __forceinline__ uint32_t source_offset(uint32_t tile) {
  return blockIdx.x * kRingBytes + tile % kStages * kTileBytes;
}
__device__ __forceinline__ uint32_t stage_address(uint32_t tile) {
  return shared_base() + tile % kStages * kTileBytes;
}

// Since `multiplies` is known only at run time, a branch separates the copies from the MMAs. The
// compiler would otherwise move plain loads down to their first use, to save registers.
template <class Copier>
__global__ void __launch_bounds__(kThreads, 1)
    stream_tiles(Span* spans, const __grid_constant__ typename Copier::Source source,
                 uint32_t tiles, bool multiplies) {
  static_assert(Copier::kAhead < kStages, "a copy must not land on the tile that is in use");
  uint2 b[4];
  float4 accumulators[4] = {};
#pragma unroll
  for (int column = 0; column < 4; ++column) {
    b[column] = {own_word<Fp16>(2 * column), own_word<Fp16>(2 * column + 1)};
  }
  Copier copier(source);

  const Stopwatch watch;
#pragma unroll
  for (uint32_t tile = 0; tile < Copier::kAhead; ++tile) copier.start(tile);
#pragma unroll 1
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    copier.await(tile);
    __syncthreads();  // this tile is whole, and no warp still reads the one before
    copier.start(tile + Copier::kAhead);
    if (multiplies) {
      const uint32_t own = stage_address(tile) + threadIdx.x / 32 % 2 * 512 + threadIdx.x % 32 * 16;
#pragma unroll
      for (int fragment = 0; fragment < kFragments; ++fragment) {
        const uint4 a = Ldmatrix::at(own + fragment * 1024);
#pragma unroll
        for (int column = 0; column < 4; ++column)
          mma_sync<Fp16>(accumulators[column], a, b[column]);
      }
    }
  }
  copier.drain(tiles);
  watch.stop(spans[blockIdx.x], digest_of(accumulators[0]) ^ digest_of(accumulators[1]) ^
                                    digest_of(accumulators[2]) ^ digest_of(accumulators[3]));
}

inline Grid grid_of(const Harness& harness) {
  return {.blocks = harness.sms(),
          .threads = kThreads,
          .shared_bytes = kRingBytes + kStages * Mbarrier::kBytes};
}

// The figures that the three probes share, from the timings of copies alone and with MMAs.
std::vector<Figure> figures_of(const Harness& harness, const Timings& latency,
                               const Timings& copies, const Timings& both);

template <class Copier>
std::vector<Figure> measure(const Harness& harness, const Timings& latency,
                            const typename Copier::Source& source) {
  const Timings copies =
      harness.time(stream_tiles<Copier>, grid_of(harness), source, kTiles, false);
  const Timings both = harness.time(stream_tiles<Copier>, grid_of(harness), source, kTiles, true);
  return figures_of(harness, latency, copies, both);
}

inline constexpr char kMethod[] =
    " The latency is one thread's, for 16 bytes. Then every SM streams 16 KiB tiles from L2, "
    "multiplies them by mma.sync, and does both. The overlap is the longer of the first two times "
    "over the third.";

}  // namespace hastu::lab::probes::pipeline
