// The Ampere kernel of a softmax pass. A block takes one work tile, and keeps its rows resident.
// The columns are double-buffered, so that cp.async fills one stage while mma.sync reads the other,
// first for the scores and then for the weighted sums.
#include "attention/sm80/mma.cuh"
#include "attention/sm80/tile.cuh"
#include "gpu/launch.cuh"
#include "ops/loss/softmax_fragment.cuh"

namespace hastu::ops::sm80 {
namespace {

using namespace attention::sm80;
using Element = cutlass::bfloat16_t;

// Registers decide: they hold the sums and the scores. All fit the 99 KiB of the smaller GPUs.
template <int kWidth>
struct Tiling {
  static constexpr int kWarps = kWidth == 256 ? 8 : 4;
  static constexpr int kWarpRows = kWidth == 256 ? 16 : 32;
  static constexpr int kColumns = kWidth == 64 ? 64 : 32;
  static constexpr int kRows = kWarps * kWarpRows;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kBlocksPerSm = 8 / kWarps;

  struct Shared {
    SharedTile<Element, kRows, kWidth> rows;
    SharedTile<Element, kColumns, kWidth> columns[2];
    float column_bias[2][kColumns];
  };
};

template <int kWidth, class T = Tiling<kWidth>>
__global__ void __launch_bounds__(T::kThreads, T::kBlocksPerSm)
    softmax_pass_kernel(gpu::SoftmaxArguments a, PackedRows<Element> rows,
                        PackedRows<Element> columns, SoftmaxSchedule schedule) {
  using cute::_;
  using Mma = WarpMma<Element>;
  using ScoreShape = cute::Shape<cute::Int<T::kWarpRows>, cute::Int<T::kColumns>>;
  using SumShape = cute::Shape<cute::Int<T::kWarpRows>, cute::Int<kWidth>>;
  constexpr int kFragments = T::kWarpRows / kFragmentRows;
  extern __shared__ __align__(128) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename T::Shared*>(shared_bytes);
  const SoftmaxSchedule::Work work = schedule[blockIdx.x];
  const int warp = threadIdx.x / kWarpSize;
  const int first_row = work.row + warp * T::kWarpRows;
  await_previous_kernel();

  float next_bias = 0;  // waits in a register for a step, which hides its load
  const auto start_loading = [&](int step) {
    const int first = step * T::kColumns;
    columns.load<T::kThreads>({.rows = {first, a.columns}}, shared.columns[step % 2].view());
    cute::cp_async_fence();
    if (threadIdx.x < T::kColumns) next_bias = a.bias_of_column(first + threadIdx.x);
  };
  rows.load<T::kThreads>({.rows = {work.row, a.rows}}, shared.rows.view());
  start_loading(work.first_step);

  gpu::SoftmaxRows fragments[kFragments];
#pragma unroll
  for (int m = 0; m < kFragments; ++m) fragments[m].begin(a, first_row + m * kFragmentRows);
  auto sums = cute::partition_fragment_C(Mma{}, SumShape{});
  cute::clear(sums);

#pragma unroll 1
  for (int step = work.first_step; step < work.end_step; ++step) {
    auto& tile = shared.columns[step % 2];
    float* bias = shared.column_bias[step % 2];
    if (threadIdx.x < T::kColumns) bias[threadIdx.x] = next_bias;
    cute::cp_async_wait<0>();
    __syncthreads();
    if (step + 1 < work.end_step) start_loading(step + 1);

    auto scores = cute::partition_fragment_C(Mma{}, ScoreShape{});
    mma_ss<Mma>(shared.rows.template rows<T::kWarpRows>(warp), tile.view(), scores);
#pragma unroll
    for (int m = 0; m < kFragments; ++m) {
      fragments[m].exponentiate(a, step * T::kColumns, bias, scores(_, m, _));
    }
    mma_rs<Mma>(round_to_operand<Mma, ScoreShape>(scores), tile.transposed(), sums);
  }

#pragma unroll
  for (int m = 0; m < kFragments; ++m) {
    fragments[m].add_to_outputs(a, first_row + m * kFragmentRows, sums(_, m, _));
  }
}

template <int kWidth>
void run(const Device& device, const SoftmaxPass& pass) {
  using T = Tiling<kWidth>;
  const auto as_one_head = [](const Tensor& matrix) {
    return PackedRows<Element>(matrix.reshape({matrix.size(0), 1, matrix.size(1)}));
  };
  const SoftmaxSchedule schedule(pass, T::kRows, T::kColumns,
                                 T::kBlocksPerSm * device.gpu().multiprocessors);
  launch(device, "the sm80 softmax", softmax_pass_kernel<kWidth>,
         {dim3(schedule.count()), T::kThreads, sizeof(typename T::Shared)},
         gpu::SoftmaxArguments(pass), as_one_head(pass.rows), as_one_head(pass.columns), schedule);
}

}  // namespace

void softmax_pass(const Device& device, const SoftmaxPass& pass) {
  const int64_t width = pass.rows.size(1);
  (width <= 64 ? run<64> : width <= 128 ? run<128> : run<256>)(device, pass);
}

}  // namespace hastu::ops::sm80
