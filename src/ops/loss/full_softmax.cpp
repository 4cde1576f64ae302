#include "ops/loss/full_softmax.h"

#include <algorithm>

#include "core/build_switches.h"
#include "ops/loss/tiled_softmax.h"

namespace hastu::ops {

FullSoftmax::FullSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, int64_t chunk_scores)
    : device_(arena.device()), gemm_(std::move(gemm)), limits_(limits) {
  const int64_t columns = catalogue_rows(limits.items);
  const int64_t rows = std::max<int64_t>(std::min(chunk_scores / columns, limits.rows), 1);
  if (!device_.is_cuda()) {
    on_cpu_ = std::make_shared<TiledSoftmax>(arena, gemm_.cpu_kernel(), limits, rows);
    return;
  }
  scores_ = arena.zeros(DType::kF32, {rows, columns});
  coefficients_ = arena.zeros(DType::kBF16, scores_.shape());
}

void FullSoftmax::operator()(const LossProblem& problem) const {
  problem.check(device_, limits_);
  if (on_cpu_) return (*on_cpu_)(problem);
  for (int64_t first = 0; first < problem.users.size(0); first += scores_.size(0)) {
    const int64_t rows = std::min(scores_.size(0), problem.users.size(0) - first);
    const Tensor users = problem.users.slice(0, first, rows);
    const Tensor coefficients = coefficients_.rows(rows);
    gemm_({.a = users, .b = problem.catalogue, .transpose_b = true, .out = scores_.rows(rows)});
    if constexpr (kWithCuda) softmax_gradient_cuda(problem, first, rows);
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

}  // namespace hastu::ops
