// The kernels that run jobs.
#pragma once

#include <algorithm>

#include "embedding/gpu/run.h"
#include "embedding/gpu/team.cuh"
#include "gpu/each.cuh"
#include "gpu/launch.cuh"

namespace hastu::embedding::gpu {

inline constexpr int kBlockThreads = 128;
inline constexpr int kBackgroundBlockThreads = 1024;

// Enough to fill the bus to the host.
inline int background_blocks(const Device& device) {
  return ceil_div(device.gpu().multiprocessors, 16);
}

template <class Job>
__global__ void warp_kernel(int32_t items, const __grid_constant__ Job job) {
  await_previous_kernel();
  if constexpr (requires { job.items(); }) items = job.items();
  const uint32_t warps = gridDim.x * blockDim.x / kWarpSize;
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) / kWarpSize;
#pragma unroll 1
  for (uint32_t item = first; item < static_cast<uint32_t>(items); item += warps) {
    job(item, WarpLanes());
  }
}

template <class Job>
__global__ void __launch_bounds__(kTeamBlockThreads, 1)
    team_kernel(int32_t* block_counts, const __grid_constant__ Job job) {
  __shared__ GridTeam::Shared shared;
  await_previous_kernel();
  GridTeam team(shared, block_counts);
  job(team);
}

template <class Job>
void run_threads(const Device& device, int32_t items, const Job& job) {
  launch_each(device, "an embedding table's work on keys", items, job);
}

template <class Job>
void run_warps(const Device& device, int32_t most_items, const Job& job, Share share) {
  // Several waves of small blocks, which even out items of different lengths.
  const int blocks =
      std::min(ceil_div(most_items, kBlockThreads / kWarpSize), 64 * device.gpu().multiprocessors);
  const LaunchShape shape = share == Share::kWhole ? LaunchShape{dim3(blocks), dim3(kBlockThreads)}
                                                   : LaunchShape{dim3(background_blocks(device)),
                                                                 dim3(kBackgroundBlockThreads)};
  launch(device, "an embedding table's work on rows", warp_kernel<Job>, shape, most_items, job);
}

template <class Job>
void run_team(const Device& device, int64_t threads, int32_t* block_counts, const Job& job) {
  constexpr const char* kName = "an embedding table's search";
  const int room = device.gpu().multiprocessors - background_blocks(device);
  const auto blocks = static_cast<unsigned>(
      std::min<int64_t>({threads / kTeamBlockThreads, room, kMostTeamBlocks}));
  // Two blocks gain less than their barriers cost.
  if (blocks <= 2) {
    return launch(device, kName, team_kernel<Job>, {dim3(1), dim3(kTeamBlockThreads)}, block_counts,
                  job);
  }
  // A barrier across blocks needs them all to be running, which only this kind of launch promises.
  cudaLaunchAttribute together{};
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(blocks),
                                  .blockDim = dim3(kTeamBlockThreads),
                                  .dynamicSmemBytes = 0,
                                  .stream = device.stream(),
                                  .attrs = &together,
                                  .numAttrs = 1};
  check_cuda(cudaLaunchKernelEx(&config, team_kernel<Job>, block_counts, job), kName);
}

}  // namespace hastu::embedding::gpu
