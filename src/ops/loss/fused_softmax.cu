#include "core/build_switches.h"
#include "gpu/each.cuh"
#include "gpu/warp.cuh"
#include "ops/lane_math.cuh"
#include "ops/loss/fused_softmax.h"

namespace hastu::ops {
namespace gpu {
namespace {

constexpr int kThreads = 256;

// A sum of 2^31 weights of e^64 is finite. After a pass, a user's largest weight is known to within
// that factor of 2^31, and a third of the temperature cubes the factor, which stays in range too.
constexpr float kLargestFirstScale = 64;
constexpr float kLargestGrowth = 3;

// Sets the bias with which a user's weights sum to at most 1, when the scale grows by `growth`.
struct Rescale {
  float growth;
  bool biased;  // the last pass was
  const float* totals;
  float* bias;

  __device__ void operator()(int64_t row) const {
    const float log_total = logf(totals[row]) - (biased ? bias[row] : 0);
    bias[row] = totals[row] > 0 ? -growth * log_total : 0;
  }
};

struct UserArguments {
  int rows, width;
  int32_t first_item, items;
  bool is_shard;
  float inverse_temperature;
  LossMean mean;
  const Bf16 *users, *catalogue;
  const int32_t* targets;
  const float *weights, *item_bias;
  SoftmaxTerms first_pass;
  float* losses;
  Bf16* user_gradient;
  float* catalogue_gradient;
  float* user_bias;  // for pass 2
};

// Between the passes. A warp has a user, and clears what pass 1 summed for it.
__global__ void __launch_bounds__(kThreads) softmax_user_kernel(UserArguments a) {
  await_previous_kernel();
  const int64_t row = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kWarpSize;
  if (row >= a.rows) return;
  const bool is_real = a.targets[row] != kNoItem;
  const int32_t place = a.targets[row] - a.first_item;
  const bool has_target = place >= 0 && (place < a.items || !a.is_shard);  // or another shard has
  const int64_t target = has_target ? place : 0;
  const Bf16* user = a.users + row * a.width;
  const Bf16* item = a.catalogue + target * a.width;
  const int first_column = lane_index() * kLaneColumns;
  const float shift = a.first_pass.row_bias != nullptr ? a.first_pass.row_bias[row] : 0;
  const float log_total = logf(a.first_pass.totals[row]) - shift;

  float cosine = 0;
  for (int column = first_column; column < a.width; column += kWarpSize * kLaneColumns) {
    cosine += dot(load_values(user + column), load_values(item + column));
  }
  const float score = a.inverse_temperature * sum_within_group<kWarpSize>(cosine) +
                      (a.item_bias != nullptr ? a.item_bias[target] : 0);
  // Both passes have weighed a target that is one of the items; any other adds its own weight.
  const bool was_weighed = target < a.items;
  const float log_denominator =
      was_weighed ? log_total : fmaxf(score, log_total) + log1pf(expf(-fabsf(score - log_total)));
  const float weight = a.weights != nullptr ? a.weights[row] : 1;
  const float scale = weight * a.inverse_temperature / a.mean.divisor();
  const float of_target = has_target ? -scale * expf(log_total - log_denominator) : 0;
  const float of_sums = log_total == -INFINITY ? 0 : expf(-shift - log_denominator);

  for (int column = first_column; column < a.width; column += kWarpSize * kLaneColumns) {
    float* sums = a.first_pass.sums + row * a.width + column;
    LaneValues gradient{};
    if (is_real) {
      const LaneValues sum = load_values(sums), v = load_values(item + column);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) {
        gradient[index] = scale * (of_sums * sum[index]) + of_target * v[index];
      }
    }
    if (has_target) {
      const LaneValues u = load_values(user + column);
      float* item_gradient = a.catalogue_gradient + target * a.width + column;
      atomic_add(item_gradient, of_target, {u[0], u[1], u[2], u[3]});
      atomic_add(item_gradient + 4, of_target, {u[4], u[5], u[6], u[7]});
    }
    store_values(a.user_gradient + row * a.width + column, gradient);
    store_values(sums, {});
  }
  __syncwarp();  // every lane has read what the first overwrites
  if (lane_index() != 0) return;
  a.losses[row] = has_target ? weight * (log_denominator - score) : 0;
  a.user_bias[row] = is_real ? logf(scale) - log_denominator : -INFINITY;
  a.first_pass.totals[row] = 0;
}

struct Chunk {
  int first_row, first_column, columns;
  int64_t stride;
  const float* scores;
  Bf16* weights;
};

// For wide rows, between the GEMMs. A block has a row of the chunk.
__global__ void __launch_bounds__(kThreads) softmax_weight_kernel(SoftmaxTerms terms, Chunk chunk) {
  await_previous_kernel();
  const int row = chunk.first_row + blockIdx.x;
  const float row_bias = terms.row_bias != nullptr ? terms.row_bias[row] : 0;
  const auto left_out = terms.left_out != nullptr ? terms.left_out[row] : attention::Interval{};
  float total = 0;
  for (int first = threadIdx.x * kLaneColumns; first < chunk.columns;
       first += kThreads * kLaneColumns) {
    LaneValues values = load_values(chunk.scores + blockIdx.x * chunk.stride + first);
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      const int column = chunk.first_column + first + index;
      const bool counts = first + index < chunk.columns && !left_out.contains(column);
      const float bias = counts && terms.column_bias != nullptr ? terms.column_bias[column] : 0;
      values[index] = counts ? __expf(fmaf(terms.scale, values[index], row_bias) + bias) : 0;
      total += values[index];
    }
    store_values(chunk.weights + blockIdx.x * chunk.stride + first, values);
  }
  total = sum_block<kThreads>(total);
  if (threadIdx.x == 0 && terms.totals != nullptr) terms.totals[row] += total;
}

}  // namespace
}  // namespace gpu

FusedSoftmax::FusedSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits,
                           const SoftmaxShard& shard, int64_t chunk_scores)
    : device_(arena.device()),
      gemm_(std::move(gemm)),
      shard_(shard),
      first_item_(shard.first_of(limits.items)),
      items_(shard.size_of(limits.items)),
      totals_(arena.zeros(DType::kF32, {limits.rows})),
      sums_(arena.zeros(DType::kF32, {limits.rows, limits.width})),
      user_bias_(arena.zeros(DType::kF32, {limits.rows})) {
  if (limits.width <= SoftmaxPass::kMaxFusedWidth) return;
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(chunk_scores)));
  const int64_t needed = round_up(std::min(side, std::max<int64_t>(limits.rows, items_)), 8);
  scores_ = arena.zeros(DType::kF32, {needed, needed});
  weights_ = arena.zeros(DType::kBF16, scores_.shape());
}

void FusedSoftmax::operator()(const LossProblem& problem) const {
  const int64_t rows = problem.users.size(0);
  if (rows == 0) return;
  const float inverse_temperature = 1 / problem.temperature;
  const Tensor items = problem.catalogue.rows(items_);
  float* user_bias = user_bias_.data<float>();

  SoftmaxTerms terms{.scale = std::min(inverse_temperature, gpu::kLargestFirstScale),
                     .column_bias = problem.sample.item_bias,
                     .left_out = problem.sample.items_left_out,
                     .totals = totals_.data<float>(),
                     .sums = sums_.data<float>()};
  const auto first_pass = [&] {
    run({problem.users, items, terms});
    if (shard_.count > 1) shard_.all_reduce(totals_.rows(rows));
  };
  first_pass();
  while (terms.scale < inverse_temperature) {
    const float scale = std::min(inverse_temperature, gpu::kLargestGrowth * terms.scale);
    launch_each(
        device_, "the softmax's bias", rows,
        gpu::Rescale{scale / terms.scale, terms.row_bias != nullptr, terms.totals, user_bias});
    device_.zero(totals_.rows(rows));
    device_.zero(sums_.rows(rows));
    terms.scale = scale;
    terms.row_bias = user_bias;
    first_pass();
  }

  launch(device_, "the softmax's losses", gpu::softmax_user_kernel,
         {.blocks = dim3(ceil_div(rows * kWarpSize, gpu::kThreads)), .threads = gpu::kThreads},
         gpu::UserArguments{.rows = static_cast<int>(rows),
                            .width = static_cast<int>(items.size(1)),
                            .first_item = first_item_,
                            .items = items_,
                            .is_shard = shard_.count > 1,
                            .inverse_temperature = inverse_temperature,
                            .mean = problem.mean,
                            .users = problem.users.data<gpu::Bf16>(),
                            .catalogue = items.data<gpu::Bf16>(),
                            .targets = problem.targets,
                            .weights = problem.weights,
                            .item_bias = problem.sample.item_bias,
                            .first_pass = terms,
                            .losses = problem.losses.data<float>(),
                            .user_gradient = problem.user_gradient.data<gpu::Bf16>(),
                            .catalogue_gradient = problem.catalogue_gradient.data<float>(),
                            .user_bias = user_bias});

  run({items,
       problem.users,
       {.scale = inverse_temperature,
        .row_bias = problem.sample.item_bias,
        .column_bias = user_bias,
        .left_out = problem.sample.rows_left_out,
        .sums = problem.catalogue_gradient.data<float>()}});
}

void FusedSoftmax::run(const SoftmaxPass& pass) const {
  if (scores_.present()) return run_in_chunks(pass);
  if constexpr (kWithSm90) {
    if (device_.kernel() == Kernel::kSm90) return sm90::softmax_pass(device_, pass);
  }
  sm80::softmax_pass(device_, pass);
}

void FusedSoftmax::run_in_chunks(const SoftmaxPass& pass) const {
  const int64_t side = scores_.size(0);
  const auto piece = [side](const Tensor& matrix, int64_t first) {
    return matrix.slice(0, first, std::min(side, matrix.size(0) - first));
  };
  const Tensor all_sums(pass.terms.sums, DType::kF32, pass.rows.shape());
  for (int64_t row = 0; row < pass.rows.size(0); row += side) {
    for (int64_t column = 0; column < pass.columns.size(0); column += side) {
      const Tensor rows = piece(pass.rows, row), sums = piece(all_sums, row);
      const Tensor columns = piece(pass.columns, column);
      const auto corner = [&](const Tensor& chunk) {
        return chunk.rows(rows.size(0)).slice(1, 0, columns.size(0));
      };
      gemm_({.a = rows, .b = columns, .transpose_b = true, .out = corner(scores_)});
      launch(device_, "the softmax's weights", gpu::softmax_weight_kernel,
             {.blocks = dim3(rows.size(0)), .threads = gpu::kThreads}, pass.terms,
             gpu::Chunk{static_cast<int>(row), static_cast<int>(column),
                        static_cast<int>(columns.size(0)), side, scores_.data<float>(),
                        weights_.data<gpu::Bf16>()});
      gemm_({.a = corner(weights_), .b = columns, .out = sums, .addend = sums});
    }
  }
}

}  // namespace hastu::ops
