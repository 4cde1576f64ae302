// The __global__ functions that run the kernel bodies of kernels/, and the GPU's warp and grid.
// kernels/thread_groups.h says what the calls of those two do.

#include <cooperative_groups.h>

#include <algorithm>

#include "embedding/kernels/find.h"
#include "embedding/kernels/prefetch.h"
#include "embedding/kernels/read.h"
#include "embedding/kernels/update.h"
#include "embedding/launch.h"
#include "gpu/each.cuh"
#include "gpu/launch.cuh"

namespace hastu::embedding::gpu {

constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kCooperativeThreads = 768;  // leaves each 80 registers

class DeviceWarp {
 public:
  // One lane runs it, after every lane's earlier reads.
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
class DeviceGrid {
 public:
  static constexpr int kWarps = kCooperativeThreads / kWarpSize;
  static constexpr int kSharedBins = 4 * kCooperativeThreads;

  struct Shared {
    int32_t warp_counts[kWarps];
    int32_t bins[kSharedBins];
  };

  __device__ DeviceGrid(Shared& shared, int32_t* block_counts)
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

  // Stream compaction. Each warp counts the wanted items of its own range, a scan over warps and
  // blocks gives its offset, and it goes over the range again to take them.
  template <class Wanted, class Take>
  __device__ __forceinline__ int32_t select(int32_t items, Wanted wanted, Take take) {
    const int lane = DeviceWarp::lane();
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

  // Low bins are privatised in shared memory.
  template <class BinOf>
  __device__ __forceinline__ void histogram(int32_t items, BinOf bin_of, int32_t* counts) {
    for (int bin = threadIdx.x; bin < kSharedBins; bin += kCooperativeThreads)
      shared_.bins[bin] = 0;
    __syncthreads();
#pragma unroll 1
    for (uint32_t item = thread(); item < static_cast<uint32_t>(items); item += threads()) {
      const int32_t bin = bin_of(item);
      if (bin >= kSharedBins) {
        atomicAdd(&counts[bin], 1);
      } else if (bin != kNone) {
        atomicAdd(&shared_.bins[bin], 1);
      }
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < kSharedBins; bin += kCooperativeThreads) {
      if (shared_.bins[bin] != 0) atomicAdd(&counts[bin], shared_.bins[bin]);
    }
    sync();
  }

 private:
  __device__ __forceinline__ static uint32_t thread() {
    return blockIdx.x * kCooperativeThreads + threadIdx.x;
  }
  __device__ __forceinline__ static uint32_t threads() {
    return gridDim.x * kCooperativeThreads;
  }

  Shared& shared_;
  int32_t* block_counts_;
};

constexpr int kBlockThreads = 128;
constexpr int kBackgroundBlockThreads = 1024;

// Enough to saturate the link to the host.
static int background_blocks(const Device& device) {
  return ceil_div(device.gpu().multiprocessors, 16);
}

template <class Body>
__global__ void warp_kernel(int32_t items, const __grid_constant__ Body body) {
  await_previous_kernel();
  if constexpr (requires { body.items(); }) items = body.items();
  const uint32_t warps = gridDim.x * blockDim.x / kWarpSize;
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) / kWarpSize;
#pragma unroll 1
  for (uint32_t item = first; item < static_cast<uint32_t>(items); item += warps) {
    body(item, DeviceWarp());
  }
}

template <class Body>
__global__ void __launch_bounds__(kCooperativeThreads, 1)
    cooperative_kernel(int32_t* block_counts, const __grid_constant__ Body body) {
  __shared__ DeviceGrid::Shared shared;
  await_previous_kernel();
  DeviceGrid grid(shared, block_counts);
  body(grid);
}

template <class Body>
void launch_per_thread(const Device& device, int32_t items, const Body& body) {
  launch_each(device, "an embedding table's work on keys", items, body);
}

template <class Body>
void launch_per_warp(const Device& device, int32_t most_items, const Body& body,
                     Occupancy occupancy) {
  // Several waves of small blocks, which even out items of different lengths.
  const int blocks =
      std::min(ceil_div(most_items, kBlockThreads / kWarpSize), 64 * device.gpu().multiprocessors);
  const LaunchShape shape =
      occupancy == Occupancy::kWhole
          ? LaunchShape{dim3(blocks), dim3(kBlockThreads)}
          : LaunchShape{dim3(background_blocks(device)), dim3(kBackgroundBlockThreads)};
  launch(device, "an embedding table's work on rows", warp_kernel<Body>, shape, most_items, body);
}

template <class Body>
void launch_cooperative(const Device& device, int64_t threads, int32_t* block_counts,
                        const Body& body) {
  constexpr const char* kName = "an embedding table's search";
  const int room = device.gpu().multiprocessors - background_blocks(device);
  const auto blocks = static_cast<unsigned>(
      std::min<int64_t>({threads / kCooperativeThreads, room, kMostCooperativeBlocks}));
  // Two blocks gain less than their barriers cost.
  if (blocks <= 2) {
    return launch(device, kName, cooperative_kernel<Body>, {dim3(1), dim3(kCooperativeThreads)},
                  block_counts, body);
  }
  // A grid-wide barrier needs every block to be resident, which only a cooperative launch promises.
  cudaLaunchAttribute together{};
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(blocks),
                                  .blockDim = dim3(kCooperativeThreads),
                                  .dynamicSmemBytes = 0,
                                  .stream = device.stream(),
                                  .attrs = &together,
                                  .numAttrs = 1};
  check_cuda(cudaLaunchKernelEx(&config, cooperative_kernel<Body>, block_counts, body), kName);
}

template void launch_cooperative(const Device&, int64_t, int32_t*, const FindForEvaluation&);
template void launch_cooperative(const Device&, int64_t, int32_t*, const FindForTraining<false>&);
template void launch_cooperative(const Device&, int64_t, int32_t*, const FindForTraining<true>&);
template void launch_cooperative(const Device&, int64_t, int32_t*, const PlanMoves&);

template void launch_per_thread(const Device&, int32_t, const LinkSlots&);
template void launch_per_thread(const Device&, int32_t, const ResetLines&);

using enum Optimizer;

template void launch_per_thread(const Device&, int32_t, const PrepareUpdate&);
template void launch_per_thread(const Device&, int32_t, const MarkStarts&);

template void launch_per_warp(const Device&, int32_t, const ReadRows<false>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const ReadRows<true>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const SumRuns<false>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const SumRuns<true>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const UpdateRows<kSgd, false>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const UpdateRows<kSgd, true>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const UpdateRows<kAdam, false>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const UpdateRows<kAdam, true>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const UpdateRows<kRowwiseAdagrad, false>&,
                              Occupancy);
template void launch_per_warp(const Device&, int32_t, const UpdateRows<kRowwiseAdagrad, true>&,
                              Occupancy);
template void launch_per_warp(const Device&, int32_t, const CopyMoves<false>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const CopyMoves<true>&, Occupancy);
template void launch_per_warp(const Device&, int32_t, const CopyRecords&, Occupancy);

}  // namespace hastu::embedding::gpu
