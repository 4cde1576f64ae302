// A persistent GEMM: a loader and two warpgroups, on tiles of 128 x 256. The two blocks of a
// cluster take tiles one above the other, and each fetches half of their weights for both. The
// lab's ladder builds this up rung by rung. What is new here is that a tile's epilogue runs in
// pauses between the next tile's steps, while the other warpgroup feeds the tensor cores.
#include <cutlass/arch/reg_reconfig.h>

#include <cute/arch/cluster_sm90.hpp>

#include "gpu/launch.cuh"
#include "gpu/sm90/wgmma.cuh"
#include "ops/gemm/sm90/endings.cuh"

namespace hastu::ops::sm90 {
namespace {

constexpr int kWarpgroups = 2, kStepDepth = 64, kStages = 4, kCluster = 2;
constexpr int kTileRows = kWarpgroups * kWarpgroupRows, kTileColumns = kPanels * kPanelColumns;
constexpr int kSummingWarps = kTileRows / kFragmentRows;
constexpr int kThreads = (kWarpgroups + 1) * kWarpgroupSize;

// Pairs of tiles are numbered across, then down, in bands that keep their weights in L2.
struct Tiles {
  static constexpr uint32_t kBandTiles = 16;

  explicit Tiles(const Tensor& out)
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

template <class Ending>
class FusedGemm {
  using Element = typename Ending::Element;
  using Cursor = RingCursor<kStages>;

  struct Stage {
    SwizzledTile<Element, kWarpgroupRows, kStepDepth> inputs[kWarpgroups];
    SwizzledTile<Element, kStepDepth, kTileColumns> weights;
  };

 public:
  struct Shared {
    Stage stages[kStages];
    typename Ending::Buffers buffers[kSummingWarps];
    Arrivals arrivals[kSummingWarps];
    Ring<kStages> ring;
  };

  template <class GemmProblem>
  explicit FusedGemm(const GemmProblem& product)
      : input_(product.input, kTileRows),
        weight_(product.weight, kStepDepth),
        ending_(product),
        tiles_(product.out),
        steps_(ceil_div(product.input.size(1), kStepDepth)) {}

  __device__ __forceinline__ void load(Shared& shared) const {
    Cursor stages;
    for (uint32_t index = blockIdx.x; index < tiles_.count; index += gridDim.x) {
      const Corner tile = tiles_[index];
#pragma unroll 1
      for (int depth = 0; depth < steps_ * kStepDepth; depth += kStepDepth) {
        const Cursor at = stages.take();
        Stage& stage = shared.stages[at.index];
        shared.ring.wait_until_free(at);
        uint64_t* barrier = shared.ring.expect(at, sizeof(stage));
        input_.load({tile.row, depth}, stage.inputs, barrier);
#pragma unroll
        for (int panel = 0; panel < kPanels; panel += kCluster) {
          const int left = (panel + blockIdx.x % kCluster) * kPanelColumns;
          weight_.multicast({depth, tile.column + left}, stage.weights.data + left * kStepDepth,
                            barrier, (1 << kCluster) - 1);
        }
      }
    }
    // The other block's last releases must still find this one's shared memory.
    for (int stage = 0; stage < kStages; ++stage) shared.ring.wait_until_free(stages.take());
  }

  __device__ __forceinline__ void sum(Shared& shared, int warp) const {
    using Shape =
        cute::Shape<cute::Int<kWarpgroupRows>, cute::Int<kTileColumns>, cute::Int<kStepDepth>>;
    using Mma = decltype(cute::make_tiled_mma(
        cute::GMMA::ss_op_selector<Element, Element, float, Shape, cute::GMMA::Major::K,
                                   cute::GMMA::Major::MN>()));
    auto sums = cute::partition_fragment_C(Mma{}, cute::take<0, 2>(Shape{}));
    HeldSums<Element> held;
    const int warpgroup = warp / 4;
    Cursor stages, in_use;
    const auto release = [&] {
      if (lane_index() < kCluster) shared.ring.release_in(lane_index(), in_use);
    };

    for (uint32_t index = blockIdx.x; index < tiles_.count; index += gridDim.x) {
      int step = 0;
      const auto sum_until = [&](int end) {
#pragma unroll 1
        for (; step < end; ++step) {
          const Cursor at = stages.take();
          Stage& stage = shared.stages[at.index];
          shared.ring.wait_until_filled(at);
          cute::warpgroup_arrive();
          queue_product<Mma>(
              Mma{}.get_slice(0).partition_fragment_A(stage.inputs[warpgroup].view()),
              stage.weights.transposed(), sums, step > 0);
          cute::warpgroup_commit_batch();
          cute::warpgroup_wait<1>();  // the tensor cores always have a step in hand
          if (step > 0) release();
          in_use = at;
        }
      };
      Corner coming;
#pragma unroll
      for (int pause = 0; pause < Ending::kPauses; ++pause) {
        sum_until(1 + (kWarpgroups * pause + warpgroup) * steps_ / (kWarpgroups * Ending::kPauses));
        if (pause == 0) {  // its divisions would hold up the first step
          coming = tiles_[index];
          coming.row += warp * kFragmentRows;
        }
        ending_.pause(pause, held, shared.buffers[warp], shared.arrivals[warp], coming);
      }
      sum_until(steps_);
      cute::warpgroup_wait<0>();
      cute::warpgroup_fence_operand(sums);
      release();
      held.hold(sums, coming);
    }

#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) ending_.store(panel, held, shared.buffers[warp]);
    cute::tma_store_wait<0>();
  }

 private:
  MatrixMap input_, weight_;
  Ending ending_;
  Tiles tiles_;
  int steps_;
};

template <class Ending>
__global__ void __launch_bounds__(kThreads, 1) __cluster_dims__(kCluster)
    fused_gemm(const __grid_constant__ FusedGemm<Ending> gemm) {
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename FusedGemm<Ending>::Shared*>(shared_bytes);
  if (threadIdx.x == 0) {
    shared.ring.init(0, kCluster * kSummingWarps);
    for (Arrivals& arrivals : shared.arrivals) arrivals.init(0, 1);
    cutlass::arch::fence_barrier_init();
  }
  cute::cluster_sync();
  await_previous_kernel();

  const int warp = warp_uniform(threadIdx.x / kWarpSize);
  if (warp < kSummingWarps) {
    cutlass::arch::warpgroup_reg_alloc<232>();
    gemm.sum(shared, warp);
  } else {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (warp == kSummingWarps && cute::elect_one_sync()) gemm.load(shared);
  }
}

template <template <class> class Ending, class GemmProblem>
void run(const Device& device, const GemmProblem& product) {
  const auto in = [&]<class Element>(Element) {
    using Gemm = FusedGemm<Ending<Element>>;
    launch(device, "a fused product", fused_gemm<Ending<Element>>,
           {std::min(Tiles(product.out).count, most_blocks(device)), kThreads,
            sizeof(typename Gemm::Shared)},
           Gemm(product));
  };
  product.out.dtype() == DType::kF16 ? in(cutlass::half_t{}) : in(cutlass::bfloat16_t{});
}

}  // namespace

void silu_gemm(const Device& device, const SiluProduct& product) {
  run<SiluEnding>(device, product);
}

void residual_gemm(const Device& device, const ResidualProduct& product) {
  run<ResidualEnding>(device, product);
}

double useful_share(const Device& device, const Tensor& out) {
  const double tiles = round_up(std::max(Tiles(out).count, 1U), most_blocks(device));
  return out.elements() / (tiles * kTileRows * kTileColumns);
}

}  // namespace hastu::ops::sm90
