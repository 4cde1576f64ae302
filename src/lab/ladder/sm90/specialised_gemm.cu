// The top rungs of the GEMM. Blocks are persistent, and the producer runs ahead of the consumers,
// into the next work tile. In a cluster of two, each block multicasts half of their common tile of
// b, which takes a third off the traffic from L2.
#include <cute/arch/cluster_sm90.hpp>

#include "lab/ladder/rungs.h"
#include "lab/ladder/sm90/roles.cuh"

namespace hastu::lab::ladder {
namespace {

template <class Element, int kCluster>
struct SpecialisedGemm {
  using Math = WgmmaMath<Gemm, Element>;
  using Tiling = typename Math::Tiling;
  using State = PipelineState<Math::kStages>;
  static constexpr int kShare = Tiling::kColumns / kCluster;  // rows of b that a block fetches

  struct Shared {
    TilePair<Math> pairs[Math::kStages];
    TmaOutput::Buffer buffers[kConsumerWarps];
    Pipeline<Math::kStages> pipeline;
  };

  explicit SpecialisedGemm(const Gemm& gemm)
      : tiling(gemm), a(tiling.streamed(gemm)[0]), b(tiling.streamed(gemm)[1]), out(gemm.out) {}

  __device__ __forceinline__ void run_producer(Shared& shared) const {
    const int share_row = blockIdx.x % kCluster * kShare;
    State stages;
    for (int index = blockIdx.x; index < tiling.work_tiles(); index += gridDim.x) {
      const WorkTile work = tiling.work_tile(index);
#pragma unroll 1
      for (int step = 0; step < work.steps; ++step) {
        const State at = stages.take();
        TilePair<Math>& pair = shared.pairs[at.index];
        shared.pipeline.producer_acquire(at);
        uint64_t* barrier = shared.pipeline.producer_expect(at, sizeof(pair));
        a.load(address_of<Tiling::kRows>(Tiling::first(work, step)), pair.first.data, barrier);
        const sm90::TileAddress share = address_of<kShare>({work.column + share_row, step});
        if constexpr (kCluster == 1) {
          b.load(share, pair.second.data, barrier);
        } else {
          b.multicast(share, pair.second.data + share_row * Tiling::kWidth, barrier,
                      (1 << kCluster) - 1);
        }
      }
    }
    // The producer's tail: this block must not exit while the other's consumers can still release
    // its stages.
    for (int stage = 0; stage < Math::kStages; ++stage)
      shared.pipeline.producer_acquire(stages.take());
  }

  __device__ __forceinline__ void run_consumer(Shared& shared) const {
    const auto release = [&](State at) {
      if constexpr (kCluster == 1) {
        release_for_warp(shared.pipeline, at);
      } else if (lane_index() < kCluster) {
        shared.pipeline.consumer_release_in(lane_index(), at);
      }
    };
    Math math;
    State stages;
    for (int index = blockIdx.x; index < tiling.work_tiles(); index += gridDim.x) {
      const WorkTile work = tiling.work_tile(index);
      State in_flight;
#pragma unroll 1
      for (int step = 0; step < work.steps; ++step) {
        const State at = stages.take();
        shared.pipeline.consumer_wait(at);
        math.issue_gemm(step, shared.pairs[at.index].first, shared.pairs[at.index].second);
        cute::warpgroup_wait<1>();  // leaves this step in flight
        if (step > 0) release(in_flight);
        in_flight = at;
      }
      cute::warpgroup_wait<0>();
      release(in_flight);
      math.epilogue([&](const auto& accumulator, int row, int) {
        out.store(accumulator, shared.buffers[row / kFragmentRows], work.row + row, work.column);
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
    shared.pipeline.init(0, kCluster * kConsumerWarps);
    cutlass::arch::fence_barrier_init();
  }
  cute::cluster_sync();
  await_previous_kernel();
  take_roles([&] { gemm.run_producer(shared); }, [&] { gemm.run_consumer(shared); });
}

template <class Element, int kCluster>
void launch_gemm(const Device& device, const Gemm& problem) {
  using Kernel = SpecialisedGemm<Element, kCluster>;
  const Kernel gemm(problem);
  const int blocks =
      std::min(gemm.tiling.work_tiles(), device.gpu().multiprocessors / kCluster * kCluster);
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
