#include "signals/combiner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <vector>

#include "core/random.h"
#include "core/vectorized.h"

namespace hastu::signals {
namespace {

using Hidden = std::array<float, kHidden>;

constexpr int kShares = 16;  // of a batch, whose gradients are summed in order
constexpr int kLeastSteps = 100;
constexpr int kMostSteps = 2400;
constexpr int kPasses = 24;  // over the examples, within those limits
constexpr float kLearningRate = 0.03F;
constexpr float kFurtherLearningRate = 0.01F;

constexpr float kBeta1 = 0.9F;
constexpr float kBeta2 = 0.99F;

Hidden activations_of(const Combiner& combiner, const Inputs& inputs) {
  Hidden sums = combiner.hidden_bias;
  for (int input = 0; input < kInputs; ++input) {
#pragma omp simd
    for (int unit = 0; unit < kHidden; ++unit) {
      sums[unit] += inputs[input] * combiner.hidden[input][unit];
    }
  }
  for (float& sum : sums) sum = sum > 0 ? sum : 0;
  return sums;
}

// Several units at a time, so that their sums do not wait for each other.
InputBlock activations_of(const Combiner& combiner, const InputBlock& inputs) {
  constexpr int kUnitsAtOnce = 6;
  static_assert(kHidden == kInputs && kHidden % kUnitsAtOnce == 0);
  InputBlock activations;
  for (int first = 0; first < kHidden; first += kUnitsAtOnce) {
#pragma omp simd simdlen(kLanes)
    for (int lane = 0; lane < kLanes; ++lane) {
#pragma GCC unroll kUnitsAtOnce
      for (int unit = 0; unit < kUnitsAtOnce; ++unit) {
        float sum = combiner.hidden_bias[first + unit];
#pragma GCC unroll kInputs
        for (int input = 0; input < kInputs; ++input)
          sum += inputs[input][lane] * combiner.hidden[input][first + unit];
        activations[first + unit][lane] = sum > 0 ? sum : 0;
      }
    }
  }
  return activations;
}

float dot(const Lanes& one, const Lanes& other) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int lane = 0; lane < kLanes; ++lane) sum += one[lane] * other[lane];
  return sum;
}

// The mean over examples that are drawn by `key`.
FlatCombiner batch_gradient(const Combiner& combiner, int64_t examples, int batch_size,
                            RandomKey key, const ExampleGradient& gradient_of) {
  std::vector<Combiner> shares(kShares);
#pragma omp parallel for schedule(dynamic)
  for (int share = 0; share < kShares; ++share) {
    for (int draw = share; draw < batch_size; draw += kShares) {
      gradient_of(combiner, static_cast<int64_t>(key.bits(draw) % examples), shares[share]);
    }
  }
  FlatCombiner mean{};
  for (const Combiner& share : shares) {
    const auto flat = std::bit_cast<FlatCombiner>(share);
    for (size_t index = 0; index < mean.size(); ++index) {
      mean[index] += flat[index] / static_cast<float>(batch_size);
    }
  }
  return mean;
}

}  // namespace

float Combiner::operator()(const Inputs& inputs) const {
  static_assert(kInputs == kHidden, "one loop sums both products");
  const Hidden activations = activations_of(*this, inputs);
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int index = 0; index < kInputs; ++index) {
    sum += direct[index] * inputs[index] + output[index] * activations[index];
  }
  return bias + sum;
}

void Combiner::backward(const Inputs& inputs, float derivative, Combiner& gradient) const {
  const Hidden activations = activations_of(*this, inputs);
  Hidden of_sums{};
#pragma omp simd
  for (int unit = 0; unit < kHidden; ++unit) {
    of_sums[unit] = output[unit] * (activations[unit] > 0 ? derivative : 0);
    gradient.output[unit] += derivative * activations[unit];
    gradient.hidden_bias[unit] += of_sums[unit];
  }
  for (int input = 0; input < kInputs; ++input) {
    const float value = inputs[input];
    gradient.direct[input] += derivative * value;
#pragma omp simd
    for (int unit = 0; unit < kHidden; ++unit)
      gradient.hidden[input][unit] += value * of_sums[unit];
  }
  gradient.bias += derivative;
}

Lanes Combiner::operator()(const InputBlock& inputs) const {
  return vectorized([&] {
    const InputBlock activations = activations_of(*this, inputs);
    Lanes sums;
    sums.fill(bias);
    for (int index = 0; index < kInputs; ++index) {
#pragma omp simd simdlen(kLanes)
      for (int lane = 0; lane < kLanes; ++lane)
        sums[lane] +=
            direct[index] * inputs[index][lane] + output[index] * activations[index][lane];
    }
    return sums;
  });
}

void Combiner::backward(const InputBlock& inputs, const Lanes& derivatives,
                        Combiner& gradient) const {
  vectorized([&] {
    const InputBlock activations = activations_of(*this, inputs);
    std::array<Hidden, kLanes> of_sums;
    for (int unit = 0; unit < kHidden; ++unit) {
      for (int lane = 0; lane < kLanes; ++lane)
        of_sums[lane][unit] = activations[unit][lane] > 0 ? output[unit] * derivatives[lane] : 0;
      gradient.output[unit] += dot(derivatives, activations[unit]);
    }
    const auto add_rows = [&](const Lanes& weights, Hidden& to) {
#pragma omp simd simdlen(8)
      for (int unit = 0; unit < kHidden; ++unit) {
        float sum = 0;
#pragma GCC unroll kLanes
        for (int lane = 0; lane < kLanes; ++lane) sum += weights[lane] * of_sums[lane][unit];
        to[unit] += sum;
      }
    };
    for (int input = 0; input < kInputs; ++input) {
      gradient.direct[input] += dot(derivatives, inputs[input]);
      add_rows(inputs[input], gradient.hidden[input]);
    }
    Lanes ones;
    ones.fill(1);
    add_rows(ones, gradient.hidden_bias);
    gradient.bias += dot(derivatives, ones);
  });
}

Combiner fit_combiner(Fitting fitting, const ExampleGradient& gradient_of) {
  const auto [examples, batch_size, penalty, start] = fitting;
  const RandomKey key(0);
  const auto anchor = std::bit_cast<FlatCombiner>(start != nullptr ? *start : Combiner());
  FlatCombiner weights = anchor;
  static_assert(offsetof(Combiner, hidden) == 0);
  for (int index = 0; start == nullptr && index < kInputs * kHidden; ++index)
    weights[index] = key.uniform(index) - 0.5F;
  const float first_rate = start != nullptr ? kFurtherLearningRate : kLearningRate;
  FlatCombiner first_moments{}, second_moments{};
  const auto steps = static_cast<int>(
      std::clamp<int64_t>(kPasses * examples / batch_size, kLeastSteps, kMostSteps));
  for (int step = 1; step <= steps; ++step) {
    const FlatCombiner gradient = batch_gradient(std::bit_cast<Combiner>(weights), examples,
                                                 batch_size, key.child(step), gradient_of);
    const auto count = static_cast<float>(step);
    const float rate = first_rate * (1 - (count - 1) / static_cast<float>(steps)) *
                       std::sqrt(1 - std::pow(kBeta2, count)) / (1 - std::pow(kBeta1, count));
    for (size_t index = 0; index < weights.size(); ++index) {
      const float total = gradient[index] +
                          penalty * (weights[index] - anchor[index]) / static_cast<float>(examples);
      first_moments[index] += (1 - kBeta1) * (total - first_moments[index]);
      second_moments[index] += (1 - kBeta2) * (total * total - second_moments[index]);
      weights[index] -= rate * first_moments[index] / (std::sqrt(second_moments[index]) + 1e-8F);
    }
  }
  return std::bit_cast<Combiner>(weights);
}

}  // namespace hastu::signals
