// The kernel of the middle rungs: a block does one work tile, on the tiles that its feed brings.
#pragma once

#include "attention/gpu/fragment.cuh"
#include "gpu/launch.cuh"
#include "lab/ladder/tiling.h"

namespace hastu::lab::ladder {

namespace gpu = attention::gpu;
using Bf16 = cutlass::bfloat16_t;

// A kernel's argument. Source<rows> reads tiles of a tensor.
template <class Tiling, template <int> class Source>
struct Inputs {
  explicit Inputs(const typename Tiling::Problem& problem)
      : tiling(problem), first(tiling.streamed(problem)[0]), second(tiling.streamed(problem)[1]) {
    if constexpr (Tiling::kHasResident) resident = Source<Tiling::kRows>(problem.q);
  }

  Tiling tiling;
  Source<Tiling::kFirstRows> first;
  Source<Tiling::kSecondRows> second;
  Source<Tiling::kRows> resident{};
};

template <class Math>
struct alignas(1024) TilePair {
  typename Math::template Tile<Math::Tiling::kFirstRows> first;
  typename Math::template Tile<Math::Tiling::kSecondRows> second;
};

template <class Math>
using ResidentTile =
    std::conditional_t<Math::Tiling::kHasResident,
                       typename Math::template Tile<Math::Tiling::kRows>, std::byte>;

// Writes a warp's 16 rows from its registers, starting at `corner`.
template <class Fragment>
__device__ __forceinline__ void store_fragment(const Fragment& accumulator, Bf16* corner,
                                               int64_t stride) {
  const cutlass::NumericArrayConverter<Bf16, float, 2> convert;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int slot = 0; slot < gpu::kSlotsOf<Fragment>; slot += 2) {
      const int index = gpu::value_index(half, slot);
      *reinterpret_cast<cutlass::AlignedArray<Bf16, 2>*>(corner + gpu::lane_row(half) * stride +
                                                         gpu::lane_column(slot)) = {
          convert({accumulator(index), accumulator(index + 1)})};
    }
  }
}

template <class Feed, class Math = typename Feed::Math>
__global__ void __launch_bounds__(Math::kThreads, 1)
    stream(const __grid_constant__ typename Feed::Sources inputs, Bf16* out) {
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename Feed::Shared*>(shared_bytes);
  await_previous_kernel();
  const WorkTile work = inputs.tiling.work_tile(blockIdx.x);
  Math math;
  Feed::run(inputs, work, shared, [&](int step, TilePair<Math>& pair) {
    math.add_step(inputs.tiling, work, step, shared.resident, pair.first, pair.second);
  });
  const int64_t stride = inputs.tiling.output_columns();
  math.epilogue([&](const auto& fragment, int row, int column) {
    store_fragment(fragment, out + (work.row + row) * stride + work.column + column, stride);
  });
}

template <class Feed, class Problem>
void launch_stream(const Device& device, const char* name, const Problem& problem) {
  const typename Feed::Sources inputs(problem);
  launch(device, name, stream<Feed>,
         {dim3(inputs.tiling.work_tiles()), Feed::Math::kThreads, sizeof(typename Feed::Shared)},
         inputs, problem.out.template data<Bf16>());
}

}  // namespace hastu::lab::ladder
