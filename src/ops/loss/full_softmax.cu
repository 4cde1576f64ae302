// A block owns a row of scores, and reads it three times: for the largest, the total and the
// coefficients.
#include "gpu/launch.cuh"
#include "ops/lane_math.cuh"
#include "ops/loss/full_softmax.h"

namespace hastu::ops {
namespace gpu {
namespace {

constexpr int kThreads = 256;

struct Arguments {
  int32_t items;
  int64_t columns;
  float inverse_temperature;
  const float* scores;
  const int32_t* targets;
  LossMean mean;
  float* losses;
  Bf16* coefficients;
};

// Calls visit(first column, scores) for this thread's columns; past the last item scores are -inf.
template <class Visitor>
__device__ __forceinline__ void visit_scores(const Arguments& a, Visitor visit) {
  for (int64_t first = threadIdx.x * kLaneColumns; first < a.columns;
       first += kThreads * kLaneColumns) {
    LaneValues scores = load_values(a.scores + blockIdx.x * a.columns + first);
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      if (first + index >= a.items) scores[index] = -INFINITY;
    }
    visit(first, scores);
  }
}

__global__ void __launch_bounds__(kThreads) softmax_gradient_kernel(Arguments a) {
  await_previous_kernel();
  const int32_t target = a.targets[blockIdx.x];
  Bf16* coefficients = a.coefficients + blockIdx.x * a.columns;
  if (target == kNoItem) {
    visit_scores(a, [&](int64_t first, LaneValues) { store_values(coefficients + first, {}); });
    if (threadIdx.x == 0) a.losses[blockIdx.x] = 0;
    return;
  }

  float top = -INFINITY;
  visit_scores(a, [&](int64_t, LaneValues scores) {
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) top = fmaxf(top, scores[index]);
  });
  top = reduce_block<kThreads>(top, [](float x, float y) { return fmaxf(x, y); });

  const auto weight_of = [&](float score) { return __expf(a.inverse_temperature * (score - top)); };
  float total = 0;
  visit_scores(a, [&](int64_t, LaneValues scores) {
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) total += weight_of(scores[index]);
  });
  total = sum_block<kThreads>(total);
  if (threadIdx.x == 0) {
    const float target_score = a.scores[blockIdx.x * a.columns + target];
    a.losses[blockIdx.x] = logf(total) + a.inverse_temperature * (top - target_score);
  }

  const float scale = a.inverse_temperature / (total * a.mean.divisor());
  visit_scores(a, [&](int64_t first, LaneValues values) {
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      values[index] = scale * (weight_of(values[index]) - (first + index == target ? total : 0));
    }
    store_values(coefficients + first, values);
  });
}

}  // namespace
}  // namespace gpu

void FullSoftmax::softmax_gradient_cuda(const LossProblem& problem, int64_t first,
                                        int64_t rows) const {
  launch(device_, "the full softmax", gpu::softmax_gradient_kernel,
         {.blocks = dim3(rows), .threads = gpu::kThreads},
         gpu::Arguments{.items = limits_.items,
                        .columns = scores_.size(1),
                        .inverse_temperature = 1 / problem.temperature,
                        .scores = scores_.data<float>(),
                        .targets = problem.targets + first,
                        .mean = problem.mean,
                        .losses = problem.losses.data<float>() + first,
                        .coefficients = coefficients_.data<gpu::Bf16>()});
}

}  // namespace hastu::ops
