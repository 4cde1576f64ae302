// The Hopper kernel, for each pass of gpu/pass.h. Blocks stay on their SMs and take jobs from
// the tile list. Their warps specialise, and meet only through two rings in shared memory:
//
//                  slots: a job, its resident rows, then its outputs
//             +------------------------+-------------------------+
//             |                        v                         v
//   memory -> loader            computing warpgroups ---------> storer -> memory
//             |   (TMA)                ^     (wgmma)                (TMA)
//             +------------------------+
//                  stages: streamed tiles
//
// The rings run on across jobs, so one job's loads and another's stores hide under a third's
// arithmetic. At head dimension 256 only one job's rows fit. There the slots share them, and the
// outputs leave through the next stages, so that the rows are free once the last scores are made.
#pragma once

#include <cutlass/arch/reg_reconfig.h>

#include "attention/gpu/instances.h"
#include "attention/gpu/kernel_variant.cuh"
#include "attention/sm90/loader.cuh"
#include "attention/sm90/passes.cuh"
#include "attention/sm90/storer.cuh"
#include "attention/sm90/warpgroup.cuh"

namespace hastu::attention::sm90 {

template <class Passes, class C = typename Passes::C>
__global__ void __launch_bounds__(C::kThreads, C::kBlocksPerSm)
    attention_pass(const __grid_constant__ Passes passes) {
  const gpu::PassParams& params = passes.first;
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename C::Shared*>(shared_bytes);
  constexpr int kComputeThreads = C::kWarpgroups * kWarpgroupSize;
  constexpr int kBiasBarrier = 2 * C::kWarpgroups;  // after those of the warpgroups
  const int warp = warp_uniform(threadIdx.x / kWarpSize);

  if (threadIdx.x == 0) {
    shared.slots.init(kWarpSize, kComputeThreads + 1);
    shared.stages.init(0, C::kStageReaders);
    if constexpr (C::kSharesRows) shared.rows.init(0, C::kComputeWarps);
    for (uint64_t& barrier : shared.computed) {
      cutlass::arch::ClusterBarrier::init(&barrier, kComputeThreads);
    }
    cutlass::arch::fence_barrier_init();
  } else if (threadIdx.x == kComputeThreads) {
    passes.prefetch_maps();
  }
  if constexpr (C::kBiasGradient) {
    if (warp < C::kComputeWarps) shared.bias_sums.clear();
  }
  __syncthreads();
  gpu::begin_pass(params);

  if (warp >= C::kComputeWarps) {
    cutlass::arch::warpgroup_reg_dealloc<C::kCopyRegisters>();
    if (warp == C::kComputeWarps) load_jobs(passes, shared);
    if (warp == C::kComputeWarps + 1 && cute::elect_one_sync()) store_jobs(passes, shared);
  } else {
    cutlass::arch::warpgroup_reg_alloc<C::kComputeRegisters>();
    compute_jobs(passes, shared, C::kWarpgroups == 1 ? 0 : warp / 4);
    if constexpr (C::kBiasGradient) {
      cutlass::arch::NamedBarrier::sync(kComputeThreads, kBiasBarrier);
      shared.bias_sums.flush(params);
    }
    gpu::end_pass(params);
  }
}

template <class Passes, class C = typename Passes::C>
void launch_passes(const Device& device, const gpu::PassCall& call) {
  const Passes passes(call);
  const auto blocks = static_cast<unsigned>(
      std::min<int64_t>(C::kBlocksPerSm * device.gpu().multiprocessors,
                        int64_t{call.params.list.capacity} * call.params.heads));
  launch(device, "sm90 attention", attention_pass<Passes>,
         {blocks, C::kThreads, sizeof(typename C::Shared)}, passes);
}

template <class Traits>
struct Launcher {
  static void launch(const Device& device, const gpu::PassCall& call) {
    if constexpr (Traits::kVariant.joins_gradients(Kernel::kSm90)) {
      using Beside = typename Traits::template ForPass<Pass::kKeyValueGradient>;
      launch_passes<TwoPasses<Config<Traits>, Config<Beside>>>(device, call);
    } else {
      launch_passes<OnePass<Config<Traits>>>(device, call);
    }
  }
};

template <int kHeadDim>
void run(const Device& device, const gpu::PassCall& call) {
  gpu::launch_variant<Kernel::kSm90, Launcher, kHeadDim>(device, call);
}

}  // namespace hastu::attention::sm90
