// A persistent, warp-specialised GEMM on tiles of 128 x 256, with a producer warp and two consumer
// warpgroups. The two blocks of a cluster take tiles one above the other, and each multicasts half
// of their common weights. The lab's ladder builds that up rung by rung.
//
// What is new here is that the epilogue overlaps the next tile's main loop. A consumer stashes its
// finished accumulator in registers, rounded to 16 bits, and stores it in slices of 64 columns
// between later steps. The two consumers do that at different steps, so that one of them always
// feeds the tensor cores.
#include <cutlass/arch/reg_reconfig.h>
#include <cutlass/numeric_conversion.h>

#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/copy_sm75.hpp>

#include "core/silu.h"
#include "gpu/launch.cuh"
#include "gpu/sm90/pipeline.cuh"
#include "gpu/sm90/swizzled_tile.cuh"
#include "gpu/sm90/wgmma.cuh"
#include "gpu/warp.cuh"
#include "ops/gemm/fused_gemm.h"
#include "ops/gemm/sm90/matrix_map.cuh"

namespace hastu::ops::sm90 {
namespace {

constexpr int kWarpgroups = 2, kStages = 4, kCluster = 2;
constexpr int kPanels = 4;  // side by side in a tile
constexpr int kTileRows = kWarpgroups * kWarpgroupRows, kTileColumns = kPanels * kPanelColumns;
constexpr int kConsumerWarps = kTileRows / kFragmentRows;
constexpr int kThreads = (kWarpgroups + 1) * kWarpgroupSize;

using AddendPipeline = Pipeline<1>;  // for the TMA loads that a consumer warp issues for itself

// Rasterisation: pairs of tiles are numbered across and then down, within bands of columns whose
// weights fit L2.
struct TileScheduler {
  static constexpr uint32_t kBandTiles = 16;

  explicit TileScheduler(const Tensor& out)
      : across(ceil_div(out.size(1), kTileColumns)),
        pairs_down(ceil_div(out.size(0), kCluster * kTileRows)),
        count(across * pairs_down * kCluster) {}

  __device__ __forceinline__ Corner operator[](uint32_t index) const {
    const uint32_t left = index / (kCluster * kBandTiles * pairs_down) * kBandTiles;
    const uint32_t width = min(across - left, kBandTiles);
    const uint32_t pair = index / kCluster - left * pairs_down;
    return {static_cast<int>((pair / width * kCluster + index % kCluster) * kTileRows),
            static_cast<int>((left + pair % width) * kTileColumns)};
  }

  uint32_t across, pairs_down, count;
};

uint32_t most_blocks(const Device& device) {
  return device.gpu().multiprocessors / kCluster * kCluster;
}

// Either way a step reads as many bytes, so in FP8 it is twice as deep.
template <class Epilogue, bool kFp8>
class FusedGemm {
  using Element = std::conditional_t<kFp8, cutlass::float_e4m3_t, typename Epilogue::Element>;
  static constexpr int kTileK = kPanelBytes / sizeof(Element);
  using State = PipelineState<kStages>;

  struct Stage {
    SwizzledTile<Element, kWarpgroupRows, kTileK> inputs[kWarpgroups];
    SwizzledTile<Element, kTileK, kTileColumns> weights;
  };

 public:
  struct Shared {
    Stage stages[kStages];
    typename Epilogue::Buffers buffers[kConsumerWarps];
    AddendPipeline addend_pipelines[kConsumerWarps];
    Pipeline<kStages> pipeline;
  };

  template <class Problem>
  explicit FusedGemm(const Problem& problem)
      : input_(problem.input, kTileRows),
        weight_(problem.weight, kPanelColumns),
        epilogue_(problem),
        row_scales_(problem.row_scales.template data<float>()),
        last_row_(static_cast<int>(problem.out.size(0)) - 1),
        tiles_(problem.out),
        steps_(ceil_div(problem.input.size(1), kTileK)) {}

  __device__ __forceinline__ void run_producer(Shared& shared) const {
    State stages;
    for (uint32_t index = blockIdx.x; index < tiles_.count; index += gridDim.x) {
      const Corner tile = tiles_[index];
#pragma unroll 1
      for (int depth = 0; depth < steps_ * kTileK; depth += kTileK) {
        const State at = stages.take();
        Stage& stage = shared.stages[at.index];
        shared.pipeline.producer_acquire(at);
        uint64_t* barrier = shared.pipeline.producer_expect(at, sizeof(stage));
        input_.load({tile.row, depth}, stage.inputs, barrier);
#pragma unroll
        for (int panel = 0; panel < kPanels; panel += kCluster) {
          const int left = (panel + blockIdx.x % kCluster) * kPanelColumns;
          const Corner from =
              kFp8 ? Corner{tile.column + left, depth} : Corner{depth, tile.column + left};
          weight_.multicast(from, stage.weights.data + left * kTileK, barrier, (1 << kCluster) - 1);
        }
      }
    }
    // The producer's tail: this block must not exit while the other's consumers can still release
    // its stages.
    for (int stage = 0; stage < kStages; ++stage) shared.pipeline.producer_acquire(stages.take());
  }

  __device__ __forceinline__ void run_consumer(Shared& shared, int warp) const {
    using Shape =
        cute::Shape<cute::Int<kWarpgroupRows>, cute::Int<kTileColumns>, cute::Int<kTileK>>;
    using Mma = decltype(cute::make_tiled_mma(
        cute::GMMA::ss_op_selector < Element, Element, float, Shape, cute::GMMA::Major::K,
        kFp8 ? cute::GMMA::Major::K : cute::GMMA::Major::MN > ()));
    auto accumulator = cute::partition_fragment_C(Mma{}, cute::take<0, 2>(Shape{}));
    typename Epilogue::Stashed stashed;
    const int warpgroup = warp / 4;
    State stages, in_flight;
    const auto release = [&] {
      if (lane_index() < kCluster) shared.pipeline.consumer_release_in(lane_index(), in_flight);
    };

    for (uint32_t index = blockIdx.x; index < tiles_.count; index += gridDim.x) {
      int step = 0;
      const auto mainloop_until = [&](int end) {
#pragma unroll 1
        for (; step < end; ++step) {
          const State at = stages.take();
          Stage& stage = shared.stages[at.index];
          shared.pipeline.consumer_wait(at);
          cute::warpgroup_arrive();
          issue_wgmma<Mma>(Mma{}.get_slice(0).partition_fragment_A(stage.inputs[warpgroup].view()),
                           stage.weights.transposed(), accumulator, step > 0);
          cute::warpgroup_commit_batch();
          cute::warpgroup_wait<1>();  // leaves this step in flight
          if (step > 0) release();
          in_flight = at;
        }
      };
      Corner corner;
#pragma unroll
      for (int slice = 0; slice < Epilogue::kSlices; ++slice) {
        mainloop_until(1 + (kWarpgroups * slice + warpgroup) * steps_ /
                               (kWarpgroups * Epilogue::kSlices));
        if (slice == 0) {  // not earlier, since its divisions would delay the first wgmma
          corner = tiles_[index];
          corner.row += warp * kFragmentRows;
        }
        epilogue_.run_slice(slice, stashed, shared.buffers[warp], shared.addend_pipelines[warp],
                            corner);
      }
      mainloop_until(steps_);
      cute::warpgroup_wait<0>();
      cute::warpgroup_fence_operand(accumulator);
      release();
      if constexpr (kFp8) scale_rows(accumulator, corner.row + lane_index() / 4);
      stashed.stash(accumulator, corner);
    }

#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel)
      epilogue_.store(panel, stashed, shared.buffers[warp]);
    cute::tma_store_wait<0>();
  }

 private:
  // A thread has that row and the eighth after it.
  template <class Fragment>
  __device__ __forceinline__ void scale_rows(Fragment& accumulator, int row) const {
    const float scales[] = {row_scales_[min(row, last_row_)], row_scales_[min(row + 8, last_row_)]};
#pragma unroll
    for (int index = 0; index < cute::size(accumulator); ++index)
      accumulator(index) *= scales[index / 2 % 2];
    cute::warpgroup_fence_operand(
        accumulator);  // or ptxas mixes this with the stashing, and spills
  }

  MatrixMap input_, weight_;
  Epilogue epilogue_;
  const float* row_scales_;
  int last_row_;
  TileScheduler tiles_;
  int steps_;
};

template <class Epilogue, bool kFp8>
__global__ void __launch_bounds__(kThreads, 1) __cluster_dims__(kCluster)
    fused_gemm(const __grid_constant__ FusedGemm<Epilogue, kFp8> gemm) {
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename FusedGemm<Epilogue, kFp8>::Shared*>(shared_bytes);
  if (threadIdx.x == 0) {
    shared.pipeline.init(0, kCluster * kConsumerWarps);
    for (AddendPipeline& addend_pipeline : shared.addend_pipelines) addend_pipeline.init(0, 1);
    cutlass::arch::fence_barrier_init();
  }
  cute::cluster_sync();
  await_previous_kernel();

  const int warp = warp_uniform(threadIdx.x / kWarpSize);
  if (warp < kConsumerWarps) {
    cutlass::arch::warpgroup_reg_alloc<232>();
    gemm.run_consumer(shared, warp);
  } else {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (warp == kConsumerWarps && cute::elect_one_sync()) gemm.run_producer(shared);
  }
}

// ---- The epilogues. Each warp runs its own, on its 16 rows.

// A finished accumulator, rounded and kept in registers during the next tile's main loop. As each
// panel is stored, its registers take the bias or addend of the next tile.
template <class Element>
class StashedAccumulator {
 public:
  using Panel = SwizzledTile<Element, kFragmentRows, kPanelColumns>;

  // Call it once every panel holds its bias or addend.
  template <class Fragment>
  __device__ __forceinline__ void stash(const Fragment& accumulator, Corner corner) {
#pragma unroll
    for (int word = 0; word < kPanels * kPanelWords; ++word) {
      const float2 addend = widened(words_[word]);
      words_[word] =
          rounded(accumulator(2 * word) + addend.x, accumulator(2 * word + 1) + addend.y);
    }
    corner_ = corner;
  }

  __device__ __forceinline__ bool empty() const {
    return corner_.row < 0;
  }
  __device__ __forceinline__ Corner corner() const {
    return corner_;
  }

  __device__ __forceinline__ void write(int panel, Panel& to) const {
    write_each(panel, to, [](uint32_t word) { return word; });
  }
  // SiLU of the rounded values, so that recomputing it from the stored ones gives the same bits.
  __device__ __forceinline__ void write_silu(int panel, Panel& to) const {
    write_each(panel, to, [](uint32_t word) {
      const float2 pair = widened(word);
      return rounded(Silu::of(pair.x).value, Silu::of(pair.y).value);
    });
  }

  __device__ __forceinline__ void take_addend(int panel, Panel& from) {
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      uint32_t* words = words_ + panel * kPanelWords + 4 * square;
      cute::SM75_U32x4_LDSM_N::copy(place(from, square), words[0], words[1], words[2], words[3]);
    }
  }
  // Lane l passes columns 2 l and 2 l + 1 of the panel's bias.
  __device__ __forceinline__ void take_bias(int panel, uint32_t two_columns) {
#pragma unroll
    for (int word = 0; word < kPanelWords; word += 2) {
      uint32_t* both_rows = words_ + panel * kPanelWords + word;
      both_rows[0] = both_rows[1] = __shfl_sync(~0U, two_columns, 2 * word + lane_index() % 4);
    }
  }
  __device__ __forceinline__ void add_bias(int panel, uint32_t two_columns) {
#pragma unroll
    for (int word = 0; word < kPanelWords; ++word) {
      const float2 bias = widened(__shfl_sync(~0U, two_columns, word / 2 * 4 + lane_index() % 4));
      uint32_t& own = words_[panel * kPanelWords + word];
      own = rounded(widened(own).x + bias.x, widened(own).y + bias.y);
    }
  }

 private:
  using Pair = cutlass::Array<Element, 2>;
  static constexpr int kSquares = kPanelColumns / kFragmentRows;  // one stmatrix or ldmatrix each
  static constexpr int kPanelWords = 4 * kSquares;

  __device__ __forceinline__ static cute::uint128_t& place(Panel& panel, int square) {
    return reinterpret_cast<cute::uint128_t&>(
        panel.addressable()(lane_index() % 16, 16 * square + lane_index() / 16 * 8));
  }

  template <class Function>
  __device__ __forceinline__ void write_each(int panel, Panel& to, Function of) const {
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      const uint32_t* words = words_ + panel * kPanelWords + 4 * square;
      cute::SM90_U32x4_STSM_N::copy(of(words[0]), of(words[1]), of(words[2]), of(words[3]),
                                    place(to, square));
    }
  }

  __device__ __forceinline__ static uint32_t rounded(float first, float second) {
    const Pair pair = cutlass::NumericArrayConverter<Element, float, 2>()({first, second});
    return reinterpret_cast<const uint32_t&>(pair);
  }
  __device__ __forceinline__ static float2 widened(uint32_t word) {
    const auto floats =
        cutlass::NumericArrayConverter<float, Element, 2>()(reinterpret_cast<const Pair&>(word));
    return {floats[0], floats[1]};
  }

  uint32_t words_[kPanels * kPanelWords];
  Corner corner_{-1, 0};
};

// A TMA store. Once the previous one has read the staging buffers, the warp fills them, and one
// lane issues it.
template <class Fill, class Send>
__device__ __forceinline__ void store_through_buffers(Fill fill, Send send) {
  cute::tma_store_wait<0>();
  __syncwarp();
  fill();
  cute::tma_store_fence();
  __syncwarp();
  if (lane_index() == 0) {
    send();
    cute::tma_store_arrive();
  }
}

// Zeros, if it is absent.
class BiasWords {
 public:
  explicit BiasWords(const Tensor& bias)
      : words_(bias.data<uint32_t>()), count_(bias.elements() / 2) {}

  __device__ __forceinline__ bool present() const { return count_ > 0; }
  __device__ __forceinline__ uint32_t of_lane(Corner panel) const {
    const int word = panel.column / 2 + lane_index();
    return word < count_ ? __ldg(words_ + word) : 0;
  }

 private:
  const uint32_t* words_;
  int count_;
};

// Each slice stores a panel of the previous tile, before and after SiLU, and takes that panel of
// this tile's bias into registers. `corner` is where the warp's rows of this tile will go.
template <class Number>
class SiluEpilogue {
 public:
  using Element = Number;
  using Stashed = StashedAccumulator<Element>;
  static constexpr int kSlices = kPanels;

  struct Buffers {
    typename Stashed::Panel linear, out;
  };

  explicit SiluEpilogue(const SiluGemm& problem)
      : linear_(problem.linear.present() ? problem.linear : problem.out, kFragmentRows),
        out_(problem.out, kFragmentRows),
        bias_(problem.bias),
        unread_(problem.unread),
        keeps_linear_(problem.linear.present()) {}

  __device__ __forceinline__ void run_slice(int panel, Stashed& stashed, Buffers& buffers,
                                            AddendPipeline&, Corner corner) const {
    const uint32_t bias = bias_.of_lane(corner.of_panel(panel));
    if (!stashed.empty()) store(panel, stashed, buffers);
    stashed.take_bias(panel, bias);
  }

  __device__ __forceinline__ void store(int panel, const Stashed& stashed, Buffers& buffers) const {
    const Corner to = stashed.corner().of_panel(panel);
    const bool is_read = to.column % unread_.period + kPanelColumns > unread_.count;
    store_through_buffers(
        [&] {
          if (keeps_linear_) stashed.write(panel, buffers.linear);
          if (is_read) stashed.write_silu(panel, buffers.out);
        },
        [&] {
          if (keeps_linear_) linear_.store(buffers.linear.data, to);
          if (is_read) out_.store(buffers.out.data, to);
        });
  }

 private:
  MatrixMap linear_, out_;
  BiasWords bias_;
  ColumnStripes unread_;
  bool keeps_linear_;
};

// Each slice stores a panel of the previous tile, and starts the load of that panel of this tile's
// addend, which the next slice takes into registers.
template <class Number>
class ResidualEpilogue {
 public:
  using Element = Number;
  using Stashed = StashedAccumulator<Element>;
  static constexpr int kSlices = kPanels + 1;

  struct Buffers {
    typename Stashed::Panel addend, out;
  };

  explicit ResidualEpilogue(const ResidualGemm& problem)
      : addend_(problem.addend, kFragmentRows),
        out_(problem.out, kFragmentRows),
        bias_(problem.bias) {}

  __device__ __forceinline__ void run_slice(int panel, Stashed& stashed, Buffers& buffers,
                                            AddendPipeline& addend_pipeline, Corner corner) const {
    static_assert(kPanels % 2 == 0, "a panel's index gives the barrier's phase");
    if (panel > 0) {
      addend_pipeline.consumer_wait({0, (panel - 1U) % 2});
      stashed.take_addend(panel - 1, buffers.addend);
      if (bias_.present()) stashed.add_bias(panel - 1, bias_.of_lane(corner.of_panel(panel - 1)));
      __syncwarp();
    }
    if (panel == kPanels) return;
    if (!stashed.empty()) store(panel, stashed, buffers);
    if (lane_index() == 0) {
      addend_.load(corner.of_panel(panel), buffers.addend.data,
                   addend_pipeline.producer_expect({}, sizeof(buffers.addend)));
    }
  }

  __device__ __forceinline__ void store(int panel, const Stashed& stashed, Buffers& buffers) const {
    store_through_buffers([&] { stashed.write(panel, buffers.out); },
                          [&] { out_.store(buffers.out.data, stashed.corner().of_panel(panel)); });
  }

 private:
  MatrixMap addend_, out_;
  BiasWords bias_;
};

template <class Epilogue, bool kFp8, class Problem>
void launch_gemm(const Device& device, const Problem& problem) {
  using Gemm = FusedGemm<Epilogue, kFp8>;
  launch(device, "a fused GEMM", fused_gemm<Epilogue, kFp8>,
         {std::min(TileScheduler(problem.out).count, most_blocks(device)), kThreads,
          sizeof(typename Gemm::Shared)},
         Gemm(problem));
}

template <template <class> class Epilogue, class Problem>
void run(const Device& device, const Problem& problem) {
  const auto in = [&]<class Element>(Element) {
    problem.input.dtype() == DType::kE4M3 ? launch_gemm<Epilogue<Element>, true>(device, problem)
                                          : launch_gemm<Epilogue<Element>, false>(device, problem);
  };
  problem.out.dtype() == DType::kF16 ? in(cutlass::half_t{}) : in(cutlass::bfloat16_t{});
}

}  // namespace

void silu_gemm(const Device& device, const SiluGemm& problem) {
  run<SiluEpilogue>(device, problem);
}

void residual_gemm(const Device& device, const ResidualGemm& problem) {
  run<ResidualEpilogue>(device, problem);
}

double tile_efficiency(const Device& device, const Tensor& out) {
  const double tiles = round_up(std::max(TileScheduler(out).count, 1U), most_blocks(device));
  return out.elements() / (tiles * kTileRows * kTileColumns);
}

}  // namespace hastu::ops::sm90
