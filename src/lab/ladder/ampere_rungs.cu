// The mma.sync and cp.async rungs. In their feeds every thread copies. A feed's run() calls
// compute(step, pair) for each step of a work tile, once that pair of tiles is in shared memory.
#include "attention/sm80/tile.cuh"
#include "lab/ladder/mma_math.cuh"
#include "lab/ladder/rungs.h"
#include "lab/ladder/stream.cuh"

namespace hastu::lab::ladder {

// Loads through registers, and waits for them: a block copies or computes, never both.
template <class MathType>
struct PlainFeed {
  using Math = MathType;
  using Tiling = typename Math::Tiling;

  template <int kRows>
  struct Source {
    Source() = default;
    explicit Source(const Tensor& tensor) : data(tensor.data<Bf16>()), stride(tensor.stride(0)) {}

    template <class Tile>
    __device__ __forceinline__ void load(TilePlace place, Tile& tile) const {
      constexpr int kAcross = Tiling::kWidth / 8;
      const int column = threadIdx.x % kAcross * 8;
#pragma unroll
      for (int down = 0; down < kRows; down += Math::kThreads / kAcross) {
        const int row = down + threadIdx.x / kAcross;
        reinterpret_cast<uint4&>(tile.view()(row, column)) = __ldg(reinterpret_cast<const uint4*>(
            data + (place.row + row) * stride + place.head * Tiling::kWidth + column));
      }
    }

    const Bf16* data;
    int64_t stride;
  };
  using Sources = Inputs<Tiling, Source>;

  struct Shared {
    TilePair<Math> pair;
    ResidentTile<Math> resident;
  };

  template <class Compute>
  __device__ __forceinline__ static void run(const Sources& inputs, const WorkTile& work,
                                             Shared& shared, Compute compute) {
    if constexpr (Tiling::kHasResident)
      inputs.resident.load(Tiling::queries(work), shared.resident);
#pragma unroll 1
    for (int step = 0; step < work.steps; ++step) {
      __syncthreads();
      inputs.first.load(Tiling::first(work, step), shared.pair.first);
      inputs.second.load(Tiling::second(work, step), shared.pair.second);
      __syncthreads();
      compute(step, shared.pair);
    }
  }
};

// cp.async fills the later stages while the block computes on the earliest.
template <class MathType>
struct AsyncFeed {
  using Math = MathType;
  using Tiling = typename Math::Tiling;
  static constexpr int kStages = Math::kStages;

  template <int kRows>
  struct Source : attention::sm80::PackedRows<Bf16> {
    using PackedRows::PackedRows;

    template <class Tile>
    __device__ __forceinline__ void start(TilePlace place, Tile& tile) const {
      load<Math::kThreads>({{place.row, kRows}, {0, kRows}, place.head}, tile.view());
    }
  };
  using Sources = Inputs<Tiling, Source>;

  struct Shared {
    TilePair<Math> pairs[kStages];
    ResidentTile<Math> resident;
  };

  template <class Compute>
  __device__ __forceinline__ static void run(const Sources& inputs, const WorkTile& work,
                                             Shared& shared, Compute compute) {
    const auto start = [&](int step) {
      if (step < work.steps) {
        inputs.first.start(Tiling::first(work, step), shared.pairs[step % kStages].first);
        inputs.second.start(Tiling::second(work, step), shared.pairs[step % kStages].second);
      }
      cute::cp_async_fence();
    };
    if constexpr (Tiling::kHasResident)
      inputs.resident.start(Tiling::queries(work), shared.resident);
    for (int step = 0; step < kStages - 1; ++step) start(step);
#pragma unroll 1
    for (int step = 0; step < work.steps; ++step) {
      cute::cp_async_wait<kStages - 2>();
      __syncthreads();
      start(step + kStages - 1);
      compute(step, shared.pairs[step % kStages]);
    }
  }
};

template <class Problem>
void run_mma_sync(const Device& device, const Problem& problem) {
  launch_stream<PlainFeed<MmaMath<Problem>>>(device, "the mma.sync rung", problem);
}

template <class Problem>
void run_cp_async(const Device& device, const Problem& problem) {
  launch_stream<AsyncFeed<MmaMath<Problem>>>(device, "the cp.async rung", problem);
}

template void run_mma_sync(const Device&, const Gemm&);
template void run_mma_sync(const Device&, const Attention&);
template void run_cp_async(const Device&, const Gemm&);
template void run_cp_async(const Device&, const Attention&);

}  // namespace hastu::lab::ladder
