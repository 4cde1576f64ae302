#include "ops/loss/full_softmax.h"

#include <algorithm>
#include <cmath>

#include "core/build_switches.h"

namespace hastu::ops {

FullSoftmax::FullSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, int64_t chunk_scores)
    : device_(arena.device()), gemm_(std::move(gemm)), limits_(limits) {
  const int64_t columns = catalogue_rows(limits.items);
  const int64_t rows = std::max<int64_t>(std::min(chunk_scores / columns, limits.rows), 1);
  scores_ = arena.zeros(DType::kF32, {rows, columns});
  coefficients_ = device_.is_cuda() ? arena.zeros(DType::kBF16, scores_.shape()) : scores_;
}

void FullSoftmax::operator()(const LossProblem& problem) const {
  problem.check(device_, limits_);
  for (int64_t first = 0; first < problem.users.size(0); first += scores_.size(0)) {
    const int64_t rows = std::min(scores_.size(0), problem.users.size(0) - first);
    const Tensor users = problem.users.slice(0, first, rows);
    const Tensor coefficients = coefficients_.rows(rows);
    gemm_({.a = users, .b = problem.catalogue, .transpose_b = true, .out = scores_.rows(rows)});
    if (!device_.is_cuda()) {
      softmax_gradient_on_cpu(problem, first, rows);
    } else if constexpr (kWithCuda) {
      softmax_gradient_cuda(problem, first, rows);
    }
    gemm_({.a = coefficients,
           .b = problem.catalogue,
           .out = problem.user_gradient.slice(0, first, rows)});
    gemm_({.a = coefficients,
           .transpose_a = true,
           .b = users,
           .out = problem.catalogue_gradient,
           .addend = problem.catalogue_gradient});
  }
}

void FullSoftmax::softmax_gradient_on_cpu(const LossProblem& problem, int64_t first,
                                          int64_t rows) const {
  const int32_t items = limits_.items;
  const int64_t columns = scores_.size(1);
  const float inverse_temperature = 1 / problem.temperature;
#pragma omp parallel for
  for (int64_t row = 0; row < rows; ++row) {
    float* values = scores_.data<float>() + row * columns;
    float& loss = problem.losses.data<float>()[first + row];
    const int32_t target = problem.targets[first + row];
    if (target == kNoItem) {
      loss = 0;
      std::fill_n(values, columns, 0.0F);
      continue;
    }
    float top = values[target];
#pragma omp simd reduction(max : top)
    for (int32_t item = 0; item < items; ++item) top = top < values[item] ? values[item] : top;
    const float target_score = inverse_temperature * (values[target] - top);

    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int32_t item = 0; item < items; ++item) {
      values[item] = softmax_weight(inverse_temperature * (values[item] - top));
      total += values[item];
    }
    loss = std::log(total) - target_score;

    values[target] -= total;
    const float scale = inverse_temperature / (total * problem.mean.divisor());
    for (int32_t item = 0; item < items; ++item) values[item] *= scale;
    std::fill(values + items, values + columns, 0.0F);
  }
}

}  // namespace hastu::ops
