// The TMA feed, without warp specialisation: thread 0 issues the loads, and computes too.
#pragma once

#include "attention/sm90/packed_rows.cuh"
#include "gpu/sm90/pipeline.cuh"
#include "lab/ladder/stream.cuh"

namespace hastu::lab::ladder {

namespace sm90 = attention::sm90;

// A tile as a sequence of its own, which is how attention's TMA maps address it.
template <int kRows>
__device__ __forceinline__ sm90::TileAddress address_of(TilePlace place) {
  return {{place.row, kRows}, 0, place.head};
}

template <class Math>
struct TmaInputs {
  template <int kRows>
  struct Source : sm90::PackedRows<typename Math::Element, kRows, Math::Tiling::kWidth> {
    using sm90::PackedRows<typename Math::Element, kRows, Math::Tiling::kWidth>::PackedRows;

    template <class Tile>
    __device__ __forceinline__ void start(TilePlace place, Tile& tile, uint64_t* barrier) const {
      this->load(address_of<kRows>(place), tile.data, barrier);
    }
  };
  using Sources = Inputs<typename Math::Tiling, Source>;
};

// Releases a stage with one arrival for the whole warp.
template <int kSize>
__device__ __forceinline__ void release_for_warp(Pipeline<kSize>& pipeline,
                                                 PipelineState<kSize> at) {
  __syncwarp();
  if (lane_index() == 0) pipeline.consumer_release(at);
}

template <class MathType>
struct TmaFeed {
  using Math = MathType;
  using Tiling = typename Math::Tiling;
  using Sources = typename TmaInputs<Math>::Sources;
  static constexpr int kStages = Math::kStages;

  struct Shared {
    TilePair<Math> pairs[kStages];
    ResidentTile<Math> resident;
    Pipeline<kStages> pipeline;
  };

  template <class Compute>
  __device__ __forceinline__ static void run(const Sources& inputs, const WorkTile& work,
                                             Shared& shared, Compute compute) {
    if (threadIdx.x == 0) {
      shared.pipeline.init(0, Math::kThreads / kWarpSize);
      cutlass::arch::fence_barrier_init();
    }
    __syncthreads();
    PipelineState<kStages> filling, reading;
    const auto start = [&](int step) {
      const auto at = filling.take();
      if (threadIdx.x != 0 || step >= work.steps) return;
      const bool with_queries = Tiling::kHasResident && step == 0;
      shared.pipeline.producer_acquire(at);
      uint64_t* barrier = shared.pipeline.producer_expect(
          at, sizeof(TilePair<Math>) + (with_queries ? sizeof(shared.resident) : 0));
      if constexpr (Tiling::kHasResident) {
        if (with_queries) inputs.resident.start(Tiling::queries(work), shared.resident, barrier);
      }
      inputs.first.start(Tiling::first(work, step), shared.pairs[at.index].first, barrier);
      inputs.second.start(Tiling::second(work, step), shared.pairs[at.index].second, barrier);
    };
    for (int step = 0; step < kStages - 1; ++step) start(step);
#pragma unroll 1
    for (int step = 0; step < work.steps; ++step) {
      start(step + kStages - 1);
      const auto at = reading.take();
      shared.pipeline.consumer_wait(at);
      __syncwarp();
      compute(step, shared.pairs[at.index]);
      release_for_warp(shared.pipeline, at);
    }
  }
};

}  // namespace hastu::lab::ladder
