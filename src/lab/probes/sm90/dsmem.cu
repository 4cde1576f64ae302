// Distributed shared memory: loads from the shared memory of another SM in the cluster.
#include "lab/probes/each_probe.h"
#include "lab/probes/shared_read.cuh"
#include "lab/probes/sm90/cluster.cuh"

namespace hastu::lab::probes {
namespace {

constexpr uint32_t kWords = 1024;

struct RemoteVector : VectorLoad<RemoteVector> {
  static constexpr char kInstruction[] = "ld.shared::cluster.v4.u32";
};

// Each block lays a chain in its own memory, and follows its neighbour's.
__global__ void chase_remote(Span* spans, int rounds) {
#pragma unroll 1
  for (uint32_t word = threadIdx.x; word < kWords; word += blockDim.x) {
    shared_words[word] = in_block_after(0, shared_base() + (word + 33) % kWords * 4);
  }
  uint32_t link = in_block_after(1, shared_base());
  sync_cluster();
  const Stopwatch watch;
  if (threadIdx.x == 0) {
    chase(rounds, [&] { asm volatile("ld.shared::cluster.u32 %0, [%0];" : "+r"(link)::"memory"); });
  }
  watch.stop(spans[blockIdx.x], link);
  sync_cluster();  // a block's memory must outlast its readers
}

__global__ void __launch_bounds__(kMostThreads) read_remote(Span* spans, Sweep sweep) {
  fill_shared<Fp16>(sweep.reach());
  const uint32_t base = in_block_after(1, shared_base());
  sync_cluster();
  const Stopwatch watch;
  watch.stop(spans[blockIdx.x], sweep_shared<RemoteVector>(base, sweep));
  sync_cluster();
}

Grid full_grid(const Harness& harness, const void* kernel, int cluster, int threads) {
  Grid grid{.blocks = cluster,
            .threads = threads,
            .shared_bytes = harness.lone_block_bytes(),
            .cluster = cluster};
  grid.blocks = harness.resident_blocks(kernel, grid);
  return grid;
}

}  // namespace

ProbeResult probe_dsmem(const Harness& harness) {
  ProbeResult result{.method =
                         "Each block, alone on its SM, reads the shared memory of the next in its "
                         "cluster: by one thread's dependent loads for the latency, which is the "
                         "mean over all pairs, and by 32 warps' 16-byte loads for the bandwidth."};
  constexpr int kRounds = 64;
  const Grid pairs = full_grid(harness, reinterpret_cast<const void*>(chase_remote), 2, 32);
  result.figures.push_back(
      harness.time(chase_remote, pairs, kRounds).latency("remote_latency", kRounds * kChaseSteps));

  const Sweep sweep{.bytes = 16 * kChunkBytes, .lane_bytes = 16, .rounds = 256};
  for (const int cluster : {2, 4, 8}) {
    const Grid grid =
        full_grid(harness, reinterpret_cast<const void*>(read_remote), cluster, kMostThreads);
    result.figures.push_back(harness.time(read_remote, grid, sweep)
                                 .gigabytes("bandwidth_in_clusters_of_" + std::to_string(cluster),
                                            512 * sweep.warp_loads(grid)));
  }
  return result;
}

}  // namespace hastu::lab::probes
