// The blocks of a cluster, which can wait for each other and read each other's shared memory.
#pragma once

#include "lab/probes/stopwatch.cuh"

namespace hastu::lab::probes {

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Maps a shared-memory address into the block whose rank is `places` after this one's.
__device__ __forceinline__ uint32_t in_block_after(uint32_t places, uint32_t address) {
  const uint32_t rank = (__clusterRelativeBlockRank() + places) % __clusterSizeInBlocks();
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

}  // namespace hastu::lab::probes
