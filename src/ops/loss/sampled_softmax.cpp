#include "ops/loss/sampled_softmax.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/vectorized.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

// The GEMM writes and reads 2 bytes an item for each row; the atomics add 4 bytes a column for
// each sample, at about the same rate. Repeats of an item are summed in bf16 for the GEMM, which
// is precise enough only for a few of them.
ItemGradients best_method(const LossLimits& limits, int negatives) {
  constexpr int64_t kMostDenseCoefficients = int64_t{1} << 28;
  constexpr int64_t kMostExpectedRepeats = 8;
  const bool small = limits.items <= (int64_t{negatives} + 1) * limits.width &&
                     limits.rows * limits.items <= kMostDenseCoefficients;
  const bool few_repeats = negatives <= kMostExpectedRepeats * limits.items;
  return small && few_repeats ? ItemGradients::kGemm : ItemGradients::kAtomics;
}

}  // namespace

SampledSoftmax::SampledSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, int negatives,
                               std::optional<ItemGradients> method)
    : device_(arena.device()), gemm_(std::move(gemm)), limits_(limits), negatives_(negatives) {
  if (negatives < 1) {
    throw InputError(fmt::format("a sampled softmax needs 1 or more negatives, got {}", negatives));
  }
  if (device_.is_cuda() && limits.width > kMaxGpuWidth) {
    throw InputError(fmt::format("on a GPU the sampled softmax takes widths up to {}, got {}",
                                 kMaxGpuWidth, limits.width));
  }
  coefficients_ = arena.zeros(DType::kF32, {limits.rows, int64_t{negatives} + 1});
  if (!device_.is_cuda()) {
    sampled_items_ = arena.zeros(DType::kI32, coefficients_.shape());
  } else if (method.value_or(best_method(limits, negatives)) == ItemGradients::kGemm) {
    dense_coefficients_ = arena.zeros(DType::kBF16, {limits.rows, catalogue_rows(limits.items)});
  }
}

void SampledSoftmax::operator()(const LossProblem& problem) const {
  problem.check(device_, limits_);
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) return run_cuda(problem);
  }
#pragma omp parallel
  {
#pragma omp for schedule(dynamic, 64)
    for (int64_t row = 0; row < problem.users.size(0); ++row)
      vectorized([&] { score_on_cpu(problem, row); });
    vectorized([&] { add_item_gradients_on_cpu(problem); });
  }
}

// Writes a row's samples, coefficients, loss and user gradient.
void SampledSoftmax::score_on_cpu(const LossProblem& problem, int64_t row) const {
  const int64_t width = limits_.width;
  const int negatives = negatives_;
  const int32_t target = problem.targets[row];
  const float* catalogue = problem.catalogue.data<float>();
  const float* user = problem.users.data<float>() + row * width;
  float* user_gradient = problem.user_gradient.data<float>() + row * width;
  int32_t* items = sampled_items_.data<int32_t>() + row * sampled_items_.stride(0);
  float* values = coefficients_.data<float>() + row * coefficients_.stride(0);

  std::fill_n(user_gradient, width, 0.0F);
  problem.losses.data<float>()[row] = 0;
  if (target == kNoItem) return;

  const RandomKey key = problem.keys[row];
  const auto catalogue_size =
      static_cast<uint32_t>(problem.drawn_from ? *problem.drawn_from : limits_.items);
  for (int sample = 0; sample < negatives; ++sample) {
    items[sample] = static_cast<int32_t>(key.below(sample, catalogue_size));
  }
  items[negatives] = target;

  const float inverse_temperature = 1 / problem.temperature;
  float top = -INFINITY;
  for (int sample = 0; sample <= negatives; ++sample) {
    const float score = inverse_temperature * dot(user, catalogue + items[sample] * width, width);
    values[sample] = score;
    top = std::max(top, score);
  }
  float negatives_sum = 0;
#pragma omp simd reduction(+ : negatives_sum)
  for (int sample = 0; sample < negatives; ++sample) {
    const float weight = softmax_weight(values[sample] - top);
    values[sample] = items[sample] == target ? 0 : weight;
    negatives_sum += values[sample];
  }
  const float weight = problem.weights != nullptr ? problem.weights[row] : 1;
  const float target_score = values[negatives] - top;
  const float total = negatives_sum + std::exp(target_score);
  problem.losses.data<float>()[row] = weight * (std::log(total) - target_score);

  values[negatives] = -negatives_sum;
  const float scale = weight * inverse_temperature / (total * problem.mean.divisor());
  for (int sample = 0; sample <= negatives; ++sample) {
    values[sample] *= scale;
    add_multiple(user_gradient, values[sample], catalogue + items[sample] * width, width);
  }
}

// Each thread owns a range of items and goes through all rows in order, so the sums are the same
// for any number of threads.
void SampledSoftmax::add_item_gradients_on_cpu(const LossProblem& problem) const {
  const int64_t width = limits_.width;
  const int64_t samples = coefficients_.size(1);
  const auto share = static_cast<uint32_t>(ceil_div(limits_.items, omp_get_num_threads()));
  const uint32_t first_item = share * omp_get_thread_num();
  float* gradient = problem.catalogue_gradient.data<float>();
  std::vector<int32_t> owned(samples);

  for (int64_t row = 0; row < problem.users.size(0); ++row) {
    if (problem.targets[row] == kNoItem) continue;
    const float* user = problem.users.data<float>() + row * width;
    const int32_t* items = sampled_items_.data<int32_t>() + row * samples;
    const float* coefficients = coefficients_.data<float>() + row * samples;
    int count = 0;
    for (int sample = 0; sample < samples; ++sample) {  // branch-free: it would mispredict
      owned[count] = sample;
      count += static_cast<uint32_t>(items[sample]) - first_item < share ? 1 : 0;
    }
    for (int index = 0; index < count; ++index) {
      const int sample = owned[index];
      add_multiple(gradient + items[sample] * width, coefficients[sample], user, width);
    }
  }
}

}  // namespace hastu::ops
