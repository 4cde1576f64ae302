// The Ampere kernel, for each pass of gpu/pass.h. A block does one job of the tile list, and each
// of its warps owns some of the rows. Streamed tiles alternate between two stages, so that
// cp.async fills one while mma.sync reads the other, with one barrier a step:
//
//   copies    rows, tile 0 | tile 1                  | tile 2                  |
//   warps                  | scores, activate, sum 0 | scores, activate, sum 1 | ...
//
// Several blocks share an SM, and fill one another's gaps.
#pragma once

#include "attention/gpu/instances.h"
#include "attention/gpu/kernel_variant.cuh"
#include "attention/gpu/stored_scores.cuh"
#include "attention/sm80/config.cuh"
#include "attention/sm80/products.cuh"

namespace hastu::attention::sm80 {

// One warp's share of a step: adds a streamed tile's contribution to `outputs`.
template <class C, class Outputs>
__device__ __forceinline__ void compute_step(const typename C::Params& params,
                                             typename C::Shared& shared, int stage,
                                             gpu::FragmentPlace at, bool partial,
                                             Outputs& outputs) {
  using cute::_;
  using Mma = typename C::Mma;
  using Shape = typename C::ScoreShape;
  const auto resident = [&](int operand) {
    return shared.resident[operand].template rows<C::kWarpRows>(threadIdx.x / kWarpSize);
  };
  auto& streamed = shared.streamed[stage];

  const auto place = [&](int m) {
    return gpu::FragmentPlace{at.tile, at.head, at.row + m * kFragmentRows, at.column};
  };
  const auto stored = [&](int m) { return gpu::StoredFragment(params.stored, place(m)); };

  gpu::Slopes<C::kColumns> slopes[C::kFragments];
  if constexpr (C::kReadsSlopes) {
#pragma unroll
    for (int m = 0; m < C::kFragments; ++m) slopes[m].fetch(stored(m));
    __syncwarp();  // or ptxas fetches them late
  }
  auto scores = cute::partition_fragment_C(Mma{}, Shape{});
  auto gradients = cute::partition_fragment_C(Mma{}, Shape{});
  multiply_tiles<Mma>(resident(0), streamed[0].view(), scores);
  if constexpr (C::kSumsGradients) multiply_tiles<Mma>(resident(1), streamed[1].view(), gradients);
  // Or ptxas loads for the next product early, and spills.
  if constexpr (C::kReadsSlopes) __syncwarp();

#pragma unroll
  for (int m = 0; m < C::kFragments; ++m) {
    auto score_rows = scores(_, m, _);
    auto gradient_rows = gradients(_, m, _);
    const auto mask = gpu::FragmentMask::at<C::kPass>(place(m), params.mask, partial);
    if constexpr (C::kStoresSlopes) {
      gpu::activate_and_store_slopes(params, mask, score_rows, stored(m));
    } else if constexpr (C::kReadsSlopes) {
      slopes[m].multiply(score_rows);
    } else {
      gpu::activate<C>(params, shared.bias_sums, place(m), mask, score_rows, gradient_rows);
    }
  }

  if constexpr (C::kSumsGradients) {
    add_weighted<Mma>(round_to_operand<Mma, Shape>(gradients), streamed[0].transposed(),
                      outputs[0]);
  }
  if constexpr (C::kSumsActivations) {
    const auto weights = round_to_operand<Mma, Shape>(scores);
    if constexpr (C::kStoresGradients) {
#pragma unroll
      for (int m = 0; m < C::kFragments; ++m) stored(m).write(weights(_, m, _));
    }
    add_weighted<Mma>(weights, streamed[1].transposed(), outputs[C::kOutputs - 1]);
  }
}

// The same for the pass whose second streamed tile is dS. `seen` is for each 16 of the warp's rows.
template <class C, class Output>
__device__ __forceinline__ void compute_stored_step(typename C::Shared& shared, int stage,
                                                    int column,
                                                    const Intervals (&seen)[C::kFragments],
                                                    Output& output) {
  using Mma = typename C::Mma;
  constexpr int kRun = C::kColumns / gpu::GradientStore::kBlockSide * kWarpSize;
  auto& streamed = shared.streamed[stage];
  const uint4* blocks = reinterpret_cast<const uint4*>(streamed[1].data) +
                        threadIdx.x / kWarpSize * C::kFragments * kRun;
  auto weights = make_operand<Mma, typename C::ScoreShape>();
#pragma unroll
  for (int m = 0; m < C::kFragments; ++m) {
    gpu::load_gradients(blocks + m * kRun, column, seen[m], weights(cute::_, m, cute::_));
  }
  add_weighted<Mma>(weights, streamed[0].transposed(), output);
}

// Outputs go through the resident tiles' memory, so that global stores are 16 bytes wide.
template <class C, class Outputs>
__device__ __forceinline__ void write_outputs(const typename C::Params& params,
                                              typename C::Shared& shared, TileAddress rows,
                                              const Outputs& outputs) {
  using Element = typename C::Element;
  const auto store = cute::make_tiled_copy_C(
      cute::Copy_Atom<cute::AutoVectorizingCopyWithAssumedAlignment<32>, Element>{},
      typename C::Mma{});
  const auto mine = store.get_slice(lane_index());
  __syncthreads();
#pragma unroll
  for (int output = 0; output < C::kOutputs; ++output) {
    auto rounded = cute::make_tensor_like<Element>(outputs[output]);
    gpu::round_fragment(outputs[output], rounded, params.output_scales[output]);
    auto tile = shared.resident[output].template rows<C::kWarpRows>(threadIdx.x / kWarpSize);
    cute::copy(store, mine.retile_S(rounded), mine.partition_D(tile));
  }
  __syncthreads();
#pragma unroll
  for (int output = 0; output < C::kOutputs; ++output) {
    params.outputs[output].template store<C::kThreads>(shared.resident[output].view(), rows);
  }
}

template <class C>
__device__ __forceinline__ void compute_job(const typename C::Params& params,
                                            typename C::Shared& shared, const gpu::WorkTile& tile,
                                            int output_head) {
  constexpr Pass kPass = C::kPass;
  const int head = C::kPaged ? output_head % params.input_heads : output_head;
  const TileAddress rows{tile.row_span(kPass), tile.rows, head};
  TileWalk<C::kColumns> walk(tile.reach(kPass, params.mask, tile.rows).some);
  if constexpr (C::kPaged) {  // see gpu/splits.h
    walk = walk.cut_to(walk.steps_of_part(output_head / params.input_heads, params.splits));
  }
  const auto start_loading = [&](int step) {
#pragma unroll
    for (int operand = 0; operand < 2; ++operand) {
      params.streamed[operand].load(tile, walk[step].begin, head,
                                    shared.streamed[step % C::kStages][operand]);
    }
    cute::cp_async_fence();
  };
  if (walk.count() > 0) {
#pragma unroll
    for (int operand = 0; operand < (C::kReadsStored ? 0 : C::kResidents); ++operand) {
      params.resident[operand].template load<C::kThreads>(rows, shared.resident[operand].view());
    }
    start_loading(0);
  }

  const int row = tile.rows.begin + threadIdx.x / kWarpSize * C::kWarpRows;
  const Reach reach = tile.reach(kPass, params.mask, {row, row + C::kWarpRows});
  Intervals seen[C::kFragments];
#pragma unroll
  for (int m = 0; C::kReadsStored && m < C::kFragments; ++m) {
    const int first = row + m * kFragmentRows;
    seen[m] = tile.reach(kPass, params.mask, {first, first + kFragmentRows}).some;
  }
  using OutputShape = cute::Shape<cute::Int<C::kWarpRows>, cute::Int<C::kHeadDim>>;
  decltype(cute::partition_fragment_C(typename C::Mma{}, OutputShape{})) outputs[C::kOutputs];
  for (auto& output : outputs) cute::clear(output);

#pragma unroll 1
  for (int step = 0; step < walk.count(); ++step) {
    cute::cp_async_wait<0>();
    __syncthreads();
    if (C::kStages == 2 && step + 1 < walk.count()) start_loading(step + 1);
    const TileKind kind = reach.classify(walk[step]);
    if (kind != TileKind::kSkipped) {
      if constexpr (C::kReadsStored) {
        compute_stored_step<C>(shared, step % C::kStages, walk[step].begin, seen, outputs[0]);
      } else {
        compute_step<C>(params, shared, step % C::kStages, {tile, head, row, walk[step].begin},
                        kind == TileKind::kPartial, outputs);
      }
    }
    if (C::kStages == 1 && step + 1 < walk.count()) {
      __syncthreads();
      start_loading(step + 1);
    }
  }
  write_outputs<C>(params, shared, {tile.row_span(kPass), tile.rows, output_head}, outputs);
}

// The host does not know how many jobs there are, so it launches enough blocks for any batch.
// Left to choose, ptxas spills in some kernels to fit more blocks on an SM.
template <class C>
__global__ void __launch_bounds__(C::kThreads, C::kBiased || C::kReadsSlopes ? 1 : 0)
    attention_pass(const __grid_constant__ typename C::Params params) {
  extern __shared__ __align__(128) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename C::Shared*>(shared_bytes);
  __shared__ alignas(gpu::WorkTile) std::byte tile_bytes[sizeof(gpu::WorkTile)];
  auto& tile = *reinterpret_cast<gpu::WorkTile*>(tile_bytes);  // kept here to spare registers

  gpu::begin_pass(params);
  const uint32_t tile_index = blockIdx.x / params.heads;
  if (tile_index < *params.list.count) {
    if (threadIdx.x == 0) tile = params.list.tiles[tile_index];
    if constexpr (C::kBiasGradient) shared.bias_sums.clear();
    __syncthreads();
    compute_job<C>(params, shared, tile, blockIdx.x % params.heads);
    if constexpr (C::kBiasGradient) shared.bias_sums.flush(params);
  }
  gpu::end_pass(params);
}

template <class C>
void launch_pass(const Device& device, const gpu::PassCall& call) {
  const typename C::Params params(call);
  launch(device, "sm80 attention", attention_pass<C>,
         {static_cast<unsigned>(params.list.capacity) * params.heads, C::kThreads,
          sizeof(typename C::Shared)},
         params);
}

template <class Traits>
struct Launcher {
  static void launch(const Device& device, const gpu::PassCall& call) {
    if constexpr (tiling_for(Traits::kVariant) != small_tiling_for(Traits::kVariant)) {
      if (device.kernel() == Kernel::kSm80) return launch_pass<Config<Traits, false>>(device, call);
    }
    launch_pass<Config<Traits, true>>(device, call);
  }
};

template <int kHeadDim>
void run(const Device& device, const gpu::PassCall& call) {
  gpu::launch_variant<Kernel::kSm80, Launcher, kHeadDim>(device, call);
}

}  // namespace hastu::attention::sm80
