// The GPU's twins of the team and the lanes in jobs/team.h, which says what their calls do.
#pragma once

#include <cooperative_groups.h>

#include "embedding/kernels/team.h"

namespace hastu::embedding::gpu {

inline constexpr unsigned kAllLanes = 0xffffffff;
inline constexpr int kTeamBlockThreads = 768;  // leaves each 80 registers

class WarpLanes {
 public:
  // No lane's earlier reads can see what it writes.
  template <class Work>
  __device__ __forceinline__ void once(Work work) const {
    __syncwarp();
    if (lane() == 0) work();
  }

  template <class Work>
  __device__ __forceinline__ void for_each(int items, Work work) const {
#pragma unroll 1
    for (int item = lane(); item < items; item += kWarpSize) work(item);
  }

  template <class Term>
  __device__ __forceinline__ float sum(int items, Term term) const {
    float sum = 0;
    for_each(items, [&](int item) { sum += term(item); });
    for (int half = kWarpSize / 2; half > 0; half /= 2)
      sum += __shfl_xor_sync(kAllLanes, sum, half);
    return sum;
  }

  __device__ __forceinline__ static int lane() {
    return threadIdx.x % kWarpSize;
  }
};

// One block, or the grid of a cooperative launch.
class GridTeam {
 public:
  static constexpr int kWarps = kTeamBlockThreads / kWarpSize;
  static constexpr int kNearBins = 4 * kTeamBlockThreads;

  struct Shared {
    int32_t warp_counts[kWarps];
    int32_t bins[kNearBins];
  };

  __device__ GridTeam(Shared& shared, int32_t* block_counts)
      : shared_(shared), block_counts_(block_counts) {}

  __device__ __forceinline__ void sync() {
    if (gridDim.x == 1) {
      __syncthreads();
    } else {
      cooperative_groups::this_grid().sync();
    }
  }

  template <class Work>
  __device__ __forceinline__ void once(Work work) {
    if (thread() == 0) work();
  }

  template <class Work>
  __device__ __forceinline__ void for_each(int64_t items, Work work) {
#pragma unroll 1
    for (int64_t item = thread(); item < items; item += threads()) work(item);
    sync();
  }

  // Each warp has a stretch of the items. It counts, learns what precedes it, and then takes.
  template <class Wanted, class Take>
  __device__ __forceinline__ int32_t select(int32_t items, Wanted wanted, Take take) {
    const int lane = WarpLanes::lane();
    const int warp = threadIdx.x / kWarpSize;
    const uint32_t stretch = ceil_div(static_cast<uint32_t>(items), threads()) * kWarpSize;
    const uint32_t begin = thread() / kWarpSize * stretch;
    const uint32_t end = lesser(begin + stretch, static_cast<uint32_t>(items));

    int32_t own = 0;
#pragma unroll 1
    for (uint32_t item = begin + lane; item < end; item += kWarpSize) own += wanted(item) ? 1 : 0;
    own = __reduce_add_sync(kAllLanes, own);
    if (lane == 0) shared_.warp_counts[warp] = own;
    __syncthreads();
    const int32_t of_warp = lane < kWarps ? shared_.warp_counts[lane] : 0;
    int32_t total = __reduce_add_sync(kAllLanes, of_warp);
    int32_t before = __reduce_add_sync(kAllLanes, lane < warp ? of_warp : 0);

    if (gridDim.x > 1) {
      if (threadIdx.x == 0) block_counts_[blockIdx.x] = total;
      sync();
      int32_t all = 0;
      int32_t earlier = 0;
      for (unsigned block = lane; block < gridDim.x; block += kWarpSize) {
        all += block_counts_[block];
        if (block < blockIdx.x) earlier += block_counts_[block];
      }
      total = __reduce_add_sync(kAllLanes, all);
      before += __reduce_add_sync(kAllLanes, earlier);
    }

#pragma unroll 1
    for (uint32_t first = begin; own > 0 && first < end; first += kWarpSize) {
      const bool taken = first + lane < end && wanted(first + lane);
      const unsigned takers = __ballot_sync(kAllLanes, taken);
      if (taken) take(first + lane, before + __popc(takers & ((1U << lane) - 1)));
      before += __popc(takers);
    }
    sync();
    return total;
  }

  // Low bins are gathered in shared memory first.
  template <class BinOf>
  __device__ __forceinline__ void tally(int32_t items, BinOf bin_of, int32_t* counts) {
    for (int bin = threadIdx.x; bin < kNearBins; bin += kTeamBlockThreads) shared_.bins[bin] = 0;
    __syncthreads();
#pragma unroll 1
    for (uint32_t item = thread(); item < static_cast<uint32_t>(items); item += threads()) {
      const int32_t bin = bin_of(item);
      if (bin >= kNearBins) {
        atomicAdd(&counts[bin], 1);
      } else if (bin != kNone) {
        atomicAdd(&shared_.bins[bin], 1);
      }
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < kNearBins; bin += kTeamBlockThreads) {
      if (shared_.bins[bin] != 0) atomicAdd(&counts[bin], shared_.bins[bin]);
    }
    sync();
  }

 private:
  __device__ __forceinline__ static uint32_t thread() {
    return blockIdx.x * kTeamBlockThreads + threadIdx.x;
  }
  __device__ __forceinline__ static uint32_t threads() {
    return gridDim.x * kTeamBlockThreads;
  }

  Shared& shared_;
  int32_t* block_counts_;
};

}  // namespace hastu::embedding::gpu
