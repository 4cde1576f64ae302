// The Ampere kernel, for each pass of gpu/pass.h. A block takes one work tile, and each of its
// warps owns some of the rows. The streamed tiles are double-buffered, so that cp.async fills one
// stage while mma.sync reads the other, with one barrier a step:
//
//   cp.async   Q, K0, V0 | K1, V1                   | K2, V2                   |
//   warps                | QK 0, activation 0, PV 0 | QK 1, activation 1, PV 1 | ...
//
// Several blocks share an SM, and fill one another's gaps.
#pragma once

#include <cute/tensor.hpp>

#include "attention/gpu/activation.cuh"
#include "attention/gpu/ds_workspace.cuh"
#include "attention/gpu/tilings.h"
#include "attention/gpu/traits.cuh"
#include "attention/sm80/column_source.cuh"
#include "attention/sm80/mma.cuh"
#include "attention/sm80/tile.cuh"

namespace hastu::attention::sm80 {

using gpu::Pass;

// The types, shared memory and arguments of one kernel. kSmall is for GPUs with 99 KiB a block.
template <class Traits, bool kSmall>
struct Config : Traits {
  using Traits::kHeadDim, Traits::kResidents;
  using typename Traits::Element;
  static constexpr Tiling kTiling =
      kSmall ? small_tiling_for(Traits::kVariant) : tiling_for(Traits::kVariant);
  static constexpr int kStages = kTiling.stages;
  static constexpr int kColumns = kTiling.columns;
  static constexpr int kRows = kTiling.rows();
  static constexpr int kWarpRows = kTiling.rows_per_warp;
  static constexpr int kFragments = kWarpRows / kFragmentRows;  // of a warp
  static constexpr int kThreads = kTiling.warps * kWarpSize;

  using Mma = WarpMma<Element>;
  using ScoreShape = cute::Shape<cute::Int<kWarpRows>, cute::Int<kColumns>>;

  struct Shared {
    SharedTile<Element, kRows, kHeadDim> resident[kResidents];  // later the outputs
    SharedTile<Element, kColumns, kHeadDim> streamed[kStages][2];
    gpu::SharedBias<Traits, kTiling.warps, kColumns> bias;
  };
  static_assert(sizeof(Shared) < (kSmall ? 99 : 163) * 1024, "a block must fit its cards");

  using ColumnSource = std::conditional_t<
      Traits::kReadsDs, StoredColumns<Traits, kColumns, kThreads, kRows>,
      std::conditional_t<Traits::kPaged, PagedColumns<Traits, kColumns, kThreads>,
                         PackedColumns<Traits, kColumns, kThreads>>>;
  using Params = gpu::KernelParams<Traits::kPass, PackedRows<Element>, ColumnSource>;
};

// One warp's share of a main-loop step.
template <class C, class Accumulators>
__device__ __forceinline__ void compute_step(const typename C::Params& params,
                                             typename C::Shared& shared, int stage,
                                             gpu::FragmentPlace at, bool partial,
                                             Accumulators& accumulators) {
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

  gpu::SiluDerivatives<C::kColumns> derivatives[C::kFragments];
  if constexpr (C::kReadsDerivatives) {
#pragma unroll
    for (int m = 0; m < C::kFragments; ++m) derivatives[m].fetch(stored(m));
    __syncwarp();  // or ptxas sinks these loads to their use
  }

  // The QK GEMM: S, and dP in a pass that accumulates dS.
  auto scores = cute::partition_fragment_C(Mma{}, Shape{});
  auto gradients = cute::partition_fragment_C(Mma{}, Shape{});
  mma_ss<Mma>(resident(0), streamed[0].view(), scores);
  if constexpr (C::kAccumulatesDs) mma_ss<Mma>(resident(1), streamed[1].view(), gradients);
  // Without this, ptxas hoists the next GEMM's loads, and spills.
  if constexpr (C::kReadsDerivatives) __syncwarp();

#pragma unroll
  for (int m = 0; m < C::kFragments; ++m) {
    // The activation: S becomes P, and dP becomes dS.
    auto score_rows = scores(_, m, _);
    auto gradient_rows = gradients(_, m, _);
    const auto mask = partial && !C::kReadsDerivatives
                          ? gpu::FragmentMask::at<C::kPass, C::kColumns>(place(m), params)
                          : gpu::FragmentMask{};
    if constexpr (C::kStoresDerivatives) {
      gpu::activate_and_store_derivatives(params, mask, score_rows, stored(m));
    } else if constexpr (C::kReadsDerivatives) {
      derivatives[m].multiply(score_rows);
    } else {
      gpu::Activation<C, C::kColumns>(params, place(m), mask)
          .apply(params, shared.bias, score_rows, gradient_rows);
    }
  }

  // The PV GEMM.
  if constexpr (C::kAccumulatesDs) {
    mma_rs<Mma>(round_to_operand<Mma, Shape>(gradients), streamed[0].transposed(), accumulators[0]);
  }
  if constexpr (C::kAccumulatesP) {
    const auto p = round_to_operand<Mma, Shape>(scores);
    if constexpr (C::kStoresDs) {
#pragma unroll
      for (int m = 0; m < C::kFragments; ++m) stored(m).write(p(_, m, _));
    }
    mma_rs<Mma>(p, streamed[1].transposed(), accumulators[C::kOutputs - 1]);
  }
}

// A step of the stored dQ pass, which has no QK GEMM: its second streamed tile is dS. `seen` has
// the keys that each 16 of the warp's rows see.
template <class C, class Accumulator>
__device__ __forceinline__ void compute_stored_step(typename C::Shared& shared, int stage,
                                                    int column,
                                                    const Intervals (&seen)[C::kFragments],
                                                    Accumulator& dq) {
  using Mma = typename C::Mma;
  constexpr int kRun = C::kColumns / gpu::DsWorkspace::kBlockSide * kWarpSize;
  auto& streamed = shared.streamed[stage];
  const uint4* blocks = reinterpret_cast<const uint4*>(streamed[1].data) +
                        threadIdx.x / kWarpSize * C::kFragments * kRun;
  auto ds = make_operand<Mma, typename C::ScoreShape>();
#pragma unroll
  for (int m = 0; m < C::kFragments; ++m) {
    gpu::load_ds(blocks + m * kRun, column, seen[m], ds(cute::_, m, cute::_));
  }
  mma_rs<Mma>(ds, streamed[0].transposed(), dq);
}

// Scales and rounds the accumulators, and stages them in the resident tiles' memory, so that global
// stores are 16 bytes wide.
template <class C, class Accumulators>
__device__ __forceinline__ void epilogue(const typename C::Params& params,
                                         typename C::Shared& shared, TileAddress rows,
                                         const Accumulators& accumulators) {
  using Element = typename C::Element;
  const auto store = cute::make_tiled_copy_C(
      cute::Copy_Atom<cute::AutoVectorizingCopyWithAssumedAlignment<32>, Element>{},
      typename C::Mma{});
  const auto mine = store.get_slice(lane_index());
  __syncthreads();
#pragma unroll
  for (int output = 0; output < C::kOutputs; ++output) {
    auto rounded = cute::make_tensor_like<Element>(accumulators[output]);
    gpu::round_fragment(accumulators[output], rounded, params.output_scales[output]);
    auto tile = shared.resident[output].template rows<C::kWarpRows>(threadIdx.x / kWarpSize);
    cute::copy(store, mine.retile_S(rounded), mine.partition_D(tile));
  }
  __syncthreads();
#pragma unroll
  for (int output = 0; output < C::kOutputs; ++output) {
    params.outputs[output].template store<C::kThreads>(shared.resident[output].view(), rows);
  }
}

// It is kept in shared memory, to spare registers.
template <class C>
struct Work {
  gpu::WorkTile tile;
  TileWalk<C::kColumns> walk;
};

template <class C>
__device__ __forceinline__ void describe_work(const typename C::Params& params,
                                              const gpu::WorkTile& tile, int output_head,
                                              Work<C>& work) {
  work.tile = tile;
  TileWalk<C::kColumns> walk(work.tile.reach(C::kPass, params.mask, work.tile.rows).some);
  if constexpr (C::kPaged) {  // see gpu/split_kv.h
    walk = walk.cut_to(walk.steps_of_split(output_head / params.input_heads, params.splits));
  }
  work.walk = walk;
}

template <class C>
__device__ __forceinline__ void compute_work_tile(const typename C::Params& params,
                                                  typename C::Shared& shared, const Work<C>& work,
                                                  int output_head) {
  const gpu::WorkTile& tile = work.tile;
  const TileWalk<C::kColumns>& walk = work.walk;
  constexpr Pass kPass = C::kPass;
  const int head = C::kPaged ? output_head % params.input_heads : output_head;
  const TileAddress rows{tile.row_span(kPass), tile.rows, params.resident_head(kPass, head)};
  const auto start_loading = [&](int step) {
#pragma unroll
    for (int operand = 0; operand < 2; ++operand) {
      params.streamed[operand].load(tile, walk[step].begin, head,
                                    shared.streamed[step % C::kStages][operand]);
    }
    cute::cp_async_fence();
  };

  // Prologue: the resident tiles, and the first stage.
  if (walk.count() > 0) {
#pragma unroll
    for (int operand = 0; operand < (C::kReadsDs ? 0 : C::kResidents); ++operand) {
      params.resident[operand].template load<C::kThreads>(rows, shared.resident[operand].view());
    }
    start_loading(0);
  }

  const int row = tile.rows.begin + threadIdx.x / kWarpSize * C::kWarpRows;
  const Steps own = walk.steps_of(tile.reach(kPass, params.mask, {row, row + C::kWarpRows}));
  Intervals seen[C::kFragments];
#pragma unroll
  for (int m = 0; C::kReadsDs && m < C::kFragments; ++m) {
    const int first = row + m * kFragmentRows;
    seen[m] = tile.reach(kPass, params.mask, {first, first + kFragmentRows}).some;
  }
  using OutputShape = cute::Shape<cute::Int<C::kWarpRows>, cute::Int<C::kHeadDim>>;
  decltype(cute::partition_fragment_C(typename C::Mma{}, OutputShape{})) accumulators[C::kOutputs];
  for (auto& accumulator : accumulators) cute::clear(accumulator);

#pragma unroll 1
  for (int step = 0; step < walk.count(); ++step) {  // the main loop
    cute::cp_async_wait<0>();
    __syncthreads();
    if (C::kStages == 2 && step + 1 < walk.count()) start_loading(step + 1);
    if (own.seen.contains(step)) {
      if constexpr (C::kReadsDs) {
        compute_stored_step<C>(shared, step % C::kStages, walk[step].begin, seen, accumulators[0]);
      } else {
        compute_step<C>(params, shared, step % C::kStages, {tile, head, row, walk[step].begin},
                        !own.unmasked.contains(step), accumulators);
      }
    }
    if (C::kStages == 1 && step + 1 < walk.count()) {
      __syncthreads();
      start_loading(step + 1);
    }
  }
  epilogue<C>(params, shared, {tile.row_span(kPass), tile.rows, output_head}, accumulators);
}

// On an SM, or 0 for ptxas to choose. In these kernels it would spill to fit its choice.
template <class C>
constexpr int least_blocks() {
#if __CUDA_ARCH__ < 900
  if (C::kPaged && C::kHeadDim == 64) return 1;
#endif
  if (C::kBiased || C::kReadsDerivatives) return 1;
  return C::kHeadDim == 64 && C::kWarpRows == 32 ? 3 : 0;
}

// The host does not know how many work tiles there are, so it launches enough blocks for any batch.
template <class C>
__global__ void __launch_bounds__(C::kThreads, least_blocks<C>())
    attention_pass(const __grid_constant__ typename C::Params params) {
  extern __shared__ __align__(128) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename C::Shared*>(shared_bytes);
  __shared__ alignas(Work<C>) std::byte work_bytes[sizeof(Work<C>)];
  auto& work = *reinterpret_cast<Work<C>*>(work_bytes);

  gpu::begin_pass(params);
  const uint32_t tile_index = blockIdx.x / params.heads;
  if (tile_index < *params.list.count) {
    const int head = blockIdx.x % params.heads;
    if (threadIdx.x == 0) describe_work<C>(params, params.list.tiles[tile_index], head, work);
    if constexpr (C::kBiased) shared.bias.begin(params);
    __syncthreads();
    compute_work_tile<C>(params, shared, work, head);
    if constexpr (C::kBiased) shared.bias.end(params);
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
