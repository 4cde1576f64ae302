// The Hopper kernel of a softmax pass: persistent, with a TMA producer warp and wgmma consumer
// warpgroups that each have 64 resident rows. One streamed tile of columns serves both GEMMs of a
// step. The schedule is FlashAttention-3's, and the warpgroups issue their GEMMs in ping-pong
// order:
//
//   tensor cores   scores 0           scores 1   sums 0       scores 2   sums 1
//   other units              exp 0               exp 1                   exp 2
#include <cutlass/arch/reg_reconfig.h>

#include "gpu/launch.cuh"
#include "gpu/sm90/ping_pong.cuh"
#include "gpu/sm90/pipeline.cuh"
#include "gpu/sm90/swizzled_tile.cuh"
#include "ops/gemm/sm90/matrix_map.cuh"
#include "ops/loss/softmax_fragment.cuh"

namespace hastu::ops::sm90 {
namespace {

using Element = cutlass::bfloat16_t;

struct Tiling {
  int width;
  int warpgroups;  // consumers
  int columns;     // of a streamed tile
  int stages;
  int slots;  // copies of the resident rows; with two, the next work tile's load early
};

// Timed on an H200. At width 64 the exponentials take as long as the GEMMs. At 256 the sums leave
// registers for 80 columns, which are no faster than 64.
constexpr Tiling kNarrow{.width = 64, .warpgroups = 2, .columns = 128, .stages = 6, .slots = 2};
constexpr Tiling kMedium{.width = 128, .warpgroups = 3, .columns = 64, .stages = 6, .slots = 2};
constexpr Tiling kWide{.width = 256, .warpgroups = 2, .columns = 64, .stages = 5, .slots = 1};

template <Tiling kTiling>
class SoftmaxKernel {
  static constexpr int kWidth = kTiling.width, kColumns = kTiling.columns;
  static constexpr int kWarpgroups = kTiling.warpgroups, kRows = kWarpgroups * kWarpgroupRows;
  using Stage = PipelineState<kTiling.stages>;
  using Slot = PipelineState<kTiling.slots>;

 public:
  static constexpr int kConsumerWarps = kRows / kFragmentRows;
  static constexpr int kThreads = (kWarpgroups + 1) * kWarpgroupSize;

  struct Shared {
    SwizzledTile<Element, kWarpgroupRows, kWidth> rows[kTiling.slots][kWarpgroups];
    SwizzledTile<Element, kColumns, kWidth> columns[kTiling.stages];
    float column_bias[kTiling.stages][kColumns];
    Pipeline<kTiling.slots> row_pipeline;
    Pipeline<kTiling.stages> column_pipeline;
  };

  SoftmaxKernel(const SoftmaxPass& pass, int blocks)
      : rows_(pass.rows, kWarpgroupRows),
        columns_(pass.columns, kColumns),
        a_(pass),
        schedule_(pass, kRows, kColumns, blocks) {}

  int work_tiles() const { return schedule_.count(); }

  // One lane issues the TMA loads, and all of them copy the columns' bias.
  __device__ __forceinline__ void run_producer(Shared& shared) const {
    Slot slots;
    Stage stages;
    for (int index = blockIdx.x; index < schedule_.count(); index += gridDim.x) {
      const SoftmaxSchedule::Work work = schedule_[index];
      const Slot slot = slots.take();
      shared.row_pipeline.producer_acquire(slot);
      if (cute::elect_one_sync()) {
        uint64_t* full = shared.row_pipeline.producer_expect(slot, sizeof(shared.rows[0]));
#pragma unroll 1
        for (int warpgroup = 0; warpgroup < kWarpgroups; ++warpgroup) {
          load<kWarpgroupRows>(rows_, work.row + warpgroup * kWarpgroupRows,
                               shared.rows[slot.index][warpgroup].data, full);
        }
      }
#pragma unroll 1
      for (int step = work.first_step; step < work.end_step; ++step) {
        load_columns(shared, stages.take(), step * kColumns);
      }
    }
  }

  __device__ __forceinline__ void run_consumer(Shared& shared, int warp) const {
    using cute::Int, cute::GMMA::Major;
    using ScoreShape = cute::Shape<cute::_64, Int<kColumns>, Int<kWidth>>;
    using SumShape = cute::Shape<cute::_64, Int<kWidth>, Int<kColumns>>;
    using ScoreMma = decltype(cute::make_tiled_mma(
        cute::GMMA::ss_op_selector<Element, Element, float, ScoreShape>()));
    using SumMma = decltype(cute::make_tiled_mma(
        cute::GMMA::rs_op_selector<Element, Element, float, SumShape, Major::K, Major::MN>()));
    const int warpgroup = warp / 4;
    const PingPong<kWarpgroups> ping_pong{warpgroup};
    Slot slots;
    Stage stages;

    ping_pong.begin();
    for (int index = blockIdx.x; index < schedule_.count(); index += gridDim.x) {
      const SoftmaxSchedule::Work work = schedule_[index];
      const int first_row = work.row + warp * kFragmentRows;
      const Slot slot = slots.take();
      auto scores = cute::partition_fragment_C(ScoreMma{}, cute::take<0, 2>(ScoreShape{}));
      auto sums = cute::partition_fragment_C(SumMma{}, cute::take<0, 2>(SumShape{}));
      auto weights = cute::make_tensor<Element>(
          cute::partition_shape_A(SumMma{}, cute::take<0, 2>(ScoreShape{})));
      gpu::SoftmaxRows fragment;
      fragment.begin(a_, first_row);
      cute::clear(sums);

      const auto issue_scores = [&](Stage stage) {
        const auto resident = shared.rows[slot.index][warpgroup].view();
        cute::warpgroup_arrive();
        issue_wgmma<ScoreMma>(ScoreMma{}.get_slice(0).partition_fragment_A(resident),
                              shared.columns[stage.index].view(), scores, false);
        cute::warpgroup_commit_batch();
      };
      const auto exponentiate = [&](Stage stage, int step) {
        cute::warpgroup_fence_operand(scores);
        if (step + 1 == work.end_step && lane_index() == 0) {
          shared.row_pipeline.consumer_release(slot);
        }
        fragment.exponentiate(a_, step * kColumns, shared.column_bias[stage.index], scores);
        cute::warpgroup_fence_operand(scores);
      };
      const auto issue_sums = [&](Stage stage) {
        cute::warpgroup_fence_operand(weights);
        cute::warpgroup_fence_operand(sums);
        cute::warpgroup_arrive();
        issue_wgmma<SumMma>(weights, shared.columns[stage.index].transposed(), sums, true);
        cute::warpgroup_commit_batch();
      };
      const auto await_sums = [&](Stage stage) {
        cute::warpgroup_wait<0>();
        cute::warpgroup_fence_operand(weights);
        cute::warpgroup_fence_operand(sums);
        if (lane_index() == 0) shared.column_pipeline.consumer_release(stage);
      };

      Stage previous = stages.take();
      shared.row_pipeline.consumer_wait(slot);
      shared.column_pipeline.consumer_wait(previous);
      ping_pong.wait_turn();
      issue_scores(previous);
      ping_pong.pass_turn();
      cute::warpgroup_wait<0>();
      exponentiate(previous, work.first_step);
      attention::gpu::round_fragment(scores, weights);
#pragma unroll 1
      for (int step = work.first_step + 1; step < work.end_step; ++step) {
        const Stage stage = stages.take();
        shared.column_pipeline.consumer_wait(stage);
        ping_pong.wait_turn();
        issue_scores(stage);
        issue_sums(previous);
        ping_pong.pass_turn();
        cute::warpgroup_wait<1>();
        exponentiate(stage, step);
        // This passes at once, but ptxas moves nothing across its loop. Without it the wait for the
        // sums is hoisted above the exponentials, and the overlap is lost.
        shared.column_pipeline.consumer_wait(stage);
        await_sums(previous);
        attention::gpu::round_fragment(scores, weights);
        previous = stage;
      }
      ping_pong.wait_turn();
      issue_sums(previous);
      ping_pong.pass_turn();
      await_sums(previous);
      fragment.add_to_outputs(a_, first_row, sums);
    }
    ping_pong.end();
  }

 private:
  template <int kTileRows>
  __device__ __forceinline__ static void load(const MatrixMap& matrix, int row, Element* tile,
                                              uint64_t* full) {
#pragma unroll
    for (int column = 0; column < kWidth; column += kPanelColumns) {
      matrix.load({row, column}, tile + column * kTileRows, full);
    }
  }

  __device__ __forceinline__ void load_columns(Shared& shared, Stage stage, int first) const {
    constexpr int kEach = ceil_div(kColumns, kWarpSize);
    float bias[kEach];
#pragma unroll
    for (int part = 0; part < kEach; ++part) {
      bias[part] = a_.bias_of_column(first + part * kWarpSize + lane_index());
    }
    shared.column_pipeline.producer_acquire(stage);
    if (cute::elect_one_sync()) {
      load<kColumns>(columns_, first, shared.columns[stage.index].data,
                     shared.column_pipeline.producer_expect(stage, sizeof(shared.columns[0])));
    }
#pragma unroll
    for (int part = 0; part < kEach; ++part) {
      const int column = part * kWarpSize + lane_index();
      if (column < kColumns) shared.column_bias[stage.index][column] = bias[part];
    }
    shared.column_pipeline.producer_commit(stage);
  }

  MatrixMap rows_, columns_;
  gpu::SoftmaxArguments a_;
  SoftmaxSchedule schedule_;
};

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, 1)
    softmax_pass_kernel(const __grid_constant__ Kernel kernel) {
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename Kernel::Shared*>(shared_bytes);
  if (threadIdx.x == 0) {
    shared.row_pipeline.init(0, Kernel::kConsumerWarps);
    shared.column_pipeline.init(kWarpSize, Kernel::kConsumerWarps);
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();
  await_previous_kernel();

  constexpr bool kTwoConsumers = Kernel::kConsumerWarps == 8;
  const int warp = warp_uniform(threadIdx.x / kWarpSize);
  if (warp < Kernel::kConsumerWarps) {
    cutlass::arch::warpgroup_reg_alloc<kTwoConsumers ? 232 : 160>();
    kernel.run_consumer(shared, warp);
  } else {
    cutlass::arch::warpgroup_reg_dealloc<kTwoConsumers ? 40 : 32>();
    if (warp == Kernel::kConsumerWarps) kernel.run_producer(shared);
  }
}

template <Tiling kTiling>
void run(const Device& device, const SoftmaxPass& pass) {
  using Kernel = SoftmaxKernel<kTiling>;
  const int blocks = device.gpu().multiprocessors;
  const Kernel kernel(pass, blocks);
  launch(device, "the sm90 softmax", softmax_pass_kernel<Kernel>,
         {dim3(std::min(kernel.work_tiles(), blocks)), Kernel::kThreads,
          sizeof(typename Kernel::Shared)},
         kernel);
}

}  // namespace

void softmax_pass(const Device& device, const SoftmaxPass& pass) {
  const int64_t width = pass.rows.size(1);
  (width <= 64 ? run<kNarrow> : width <= 128 ? run<kMedium> : run<kWide>)(device, pass);
}

}  // namespace hastu::ops::sm90
