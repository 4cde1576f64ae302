// Reading shared memory as fast as a kind of load can.
#pragma once

#include "lab/probes/operands.cuh"

namespace hastu::lab::probes {

// In a round a warp makes 8 loads from one chunk, 512 bytes apart. Then it moves to the next chunk.
inline constexpr int kLoadsAChunk = 8;
inline constexpr uint32_t kChunkBytes = kLoadsAChunk * 512;

struct Sweep {
  uint32_t bytes;       // whole chunks
  uint32_t lane_bytes;  // from one thread's address to the next's
  int rounds;

  __host__ __device__ uint32_t reach() const { return bytes - 512 + 32 * max(lane_bytes, 16U); }
  double warp_loads(const Grid& grid) const {
    return static_cast<double>(grid.blocks) * (grid.threads / 32) * rounds * kLoadsAChunk;
  }
};

__device__ __forceinline__ uint32_t digest_of(uint4 words) {
  return words.x ^ words.y ^ words.z ^ words.w;
}

template <class Load>
__device__ __forceinline__ uint32_t sweep_shared(uint32_t base, const Sweep& sweep) {
  const uint32_t own = base + threadIdx.x % 32 * sweep.lane_bytes;
  uint32_t chunk = threadIdx.x / 32 * kChunkBytes % sweep.bytes;
  uint32_t digest = 0;
#pragma unroll 1
  for (int round = 0; round < sweep.rounds; ++round) {
    uint4 words[kLoadsAChunk];
#pragma unroll
    for (int load = 0; load < kLoadsAChunk; ++load)
      words[load] = Load::at(own + chunk + load * 512);
#pragma unroll
    for (const uint4& loaded : words) digest ^= digest_of(loaded);
    chunk = chunk + kChunkBytes == sweep.bytes ? 0 : chunk + kChunkBytes;
  }
  return digest;
}

template <class Load>
__global__ void __launch_bounds__(kMostThreads) read_shared(Span* spans, Sweep sweep) {
  fill_shared<Fp16>(sweep.reach());
  const Stopwatch watch;
  watch.stop(spans[blockIdx.x], sweep_shared<Load>(shared_base(), sweep));
}

// A load of 16 bytes a thread. The constraint "C" pastes in the instruction when this is compiled.
template <class Load>
struct VectorLoad {
  __device__ static uint4 at(uint32_t address) {
    uint4 words;
    asm volatile("%5 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address), "C"(Load::kInstruction)
                 : "memory");
    return words;
  }
};

// Four 8 x 8 matrices of 16-bit values. Each thread gives the address of one row.
struct Ldmatrix : VectorLoad<Ldmatrix> {
  static constexpr char kInstruction[] = "ldmatrix.sync.aligned.m8n8.x4.shared.b16";
};

}  // namespace hastu::lab::probes
