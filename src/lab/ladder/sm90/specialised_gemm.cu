// The top rungs of the GEMM. Blocks stay on their SMs, and a loader runs ahead of the products,
// into the next job. In a cluster of two, each block fetches half of their common tile of b for
// both, which takes a third off the traffic from L2.
#include <cute/arch/cluster_sm90.hpp>

#include "lab/ladder/rungs.h"
#include "lab/ladder/sm90/roles.cuh"

namespace hastu::lab::ladder {
namespace {

template <class Element, int kCluster>
struct SpecialisedGemm {
  using Math = WgmmaMath<Gemm, Element>;
  using Tiling = typename Math::Tiling;
  using Cursor = RingCursor<Math::kStages>;
  static constexpr int kShare = Tiling::kColumns / kCluster;  // rows of b that a block fetches

  struct Shared {
    TilePair<Math> pairs[Math::kStages];
    TmaOutput::Buffer buffers[kComputeWarps];
    Ring<Math::kStages> ring;
  };

  explicit SpecialisedGemm(const Gemm& gemm)
      : tiling(gemm), a(tiling.streamed(gemm)[0]), b(tiling.streamed(gemm)[1]), out(gemm.out) {}

  __device__ __forceinline__ void load(Shared& shared) const {
    const int share_row = blockIdx.x % kCluster * kShare;
    Cursor stages;
    for (int index = blockIdx.x; index < tiling.jobs(); index += gridDim.x) {
      const Job job = tiling.job(index);
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step) {
        const Cursor at = stages.take();
        TilePair<Math>& pair = shared.pairs[at.index];
        shared.ring.wait_until_free(at);
        uint64_t* barrier = shared.ring.expect(at, sizeof(pair));
        a.load(address_of<Tiling::kRows>(Tiling::first(job, step)), pair.first.data, barrier);
        const sm90::TileAddress share = address_of<kShare>({job.column + share_row, step});
        if constexpr (kCluster == 1) {
          b.load(share, pair.second.data, barrier);
        } else {
          b.multicast(share, pair.second.data + share_row * Tiling::kWidth, barrier,
                      (1 << kCluster) - 1);
        }
      }
    }
    // The other block's last releases must still find this one's shared memory.
    for (int stage = 0; stage < Math::kStages; ++stage) shared.ring.wait_until_free(stages.take());
  }

  __device__ __forceinline__ void compute(Shared& shared) const {
    const auto release = [&](Cursor at) {
      if constexpr (kCluster == 1) {
        release_for_warp(shared.ring, at);
      } else if (lane_index() < kCluster) {
        shared.ring.release_in(lane_index(), at);
      }
    };
    Math math;
    Cursor stages;
    for (int index = blockIdx.x; index < tiling.jobs(); index += gridDim.x) {
      const Job job = tiling.job(index);
      Cursor held;
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step) {
        const Cursor at = stages.take();
        shared.ring.wait_until_filled(at);
        math.queue(step, shared.pairs[at.index].first, shared.pairs[at.index].second);
        cute::warpgroup_wait<1>();  // the tensor cores always have the next step in hand
        if (step > 0) release(held);
        held = at;
      }
      cute::warpgroup_wait<0>();
      release(held);
      math.finish([&](const auto& sums, int row, int) {
        out.store(sums, shared.buffers[row / kFragmentRows], job.row + row, job.column);
      });
    }
  }

  Tiling tiling;
  sm90::PackedRows<Element, Tiling::kRows, Tiling::kWidth> a;
  sm90::PackedRows<Element, kShare, Tiling::kWidth> b;
  TmaOutput out;
};

template <class Element, int kCluster>
__global__ void __launch_bounds__(kSpecialisedThreads, 1) __cluster_dims__(kCluster)
    specialised_gemm(const __grid_constant__ SpecialisedGemm<Element, kCluster> gemm) {
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared =
      *reinterpret_cast<typename SpecialisedGemm<Element, kCluster>::Shared*>(shared_bytes);
  if (threadIdx.x == 0) {
    shared.ring.init(0, kCluster * kComputeWarps);
    cutlass::arch::fence_barrier_init();
  }
  cute::cluster_sync();
  await_previous_kernel();
  take_roles([&] { gemm.load(shared); }, [&] { gemm.compute(shared); });
}

template <class Element, int kCluster>
void launch_gemm(const Device& device, const Gemm& problem) {
  using Kernel = SpecialisedGemm<Element, kCluster>;
  const Kernel gemm(problem);
  const int blocks =
      std::min(gemm.tiling.jobs(), device.gpu().multiprocessors / kCluster * kCluster);
  launch(device, "the specialised GEMM", specialised_gemm<Element, kCluster>,
         {dim3(blocks), kSpecialisedThreads, sizeof(typename Kernel::Shared)}, gemm);
}

}  // namespace

void run_specialised(const Device& device, const Gemm& problem) {
  launch_gemm<Bf16, 1>(device, problem);
}
void run_multicast(const Device& device, const Gemm& problem) {
  launch_gemm<Bf16, 2>(device, problem);
}
void run_fp8(const Device& device, const Gemm& problem) {
  launch_gemm<E4m3, 2>(device, problem);
}

}  // namespace hastu::lab::ladder
