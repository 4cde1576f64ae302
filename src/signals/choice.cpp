#include "signals/choice.h"

#include <algorithm>
#include <cmath>

#include "core/silu.h"
#include "core/vectorized.h"

namespace hastu::signals {
namespace {

constexpr int kLeastChoices = 30;
constexpr int kChoicesOfABatch = 64;
// The L2 penalty is this over the number of choices, since a few hundred are easily overfitted.
constexpr float kPenaltyOfChoices = 2000;
constexpr float kMostPenalty = 15;
constexpr float kPenaltyOfMoving = 10;  // from an earlier fit

// HSTU keeps this weight however little it helped on the held-out events, since the final model
// trains on those too.
constexpr float kLeastInverseTemperature = 6;

// The gradient of the softmax cross-entropy, with equal weights for the targets.
void add_softmax_gradient(const Combiner& combiner, const Choice& choice, Combiner& gradient) {
  const float first = inverse_temperature(combiner) / kScoreScale;
  const float second = second_weight(combiner);
  const auto inputs_at = [&](int32_t place) {
    if (place >= choice.combined) return choice.others[place - choice.combined];
    const InputBlock& block = choice.blocks[place / kLanes];
    return std::array{block[0][place % kLanes], block[1][place % kLanes]};
  };
  const int32_t count = choice.size();
  std::vector<float> weights(count + kLanes);
  for (size_t block = 0; block < choice.blocks.size(); ++block)
    std::ranges::copy(combiner(choice.blocks[block]), &weights[block * kLanes]);
  std::fill(weights.begin() + choice.combined, weights.end(), 0.0F);
  weights.resize(count);
  for (int32_t place = 0; place < count; ++place)
    weights[place] += first * inputs_at(place)[0] + second * inputs_at(place)[1];

  const float top = std::ranges::max(weights);
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (int32_t place = 0; place < count; ++place) {
    weights[place] = simd_exp(std::max(weights[place] - top, -40.0F));
    total += weights[place];
  }
  for (float& weight : weights) weight /= total;
  for (const int32_t target : choice.targets)
    weights[target] -= 1 / static_cast<float>(choice.targets.size());

  std::array<float, 2> sums{};
  for (int32_t place = 0; place < count; ++place) {
    sums[0] += weights[place] * inputs_at(place)[0];
    sums[1] += weights[place] * inputs_at(place)[1];
  }
  gradient.of_loss[0] += sums[0] * (first - kLeastInverseTemperature / kScoreScale);
  gradient.of_loss[1] += sums[1] * second;
  for (int32_t place = 0; place < choice.combined; place += kLanes) {
    Lanes derivatives{};
    std::copy_n(&weights[place], std::min(kLanes, choice.combined - place), derivatives.begin());
    combiner.backward(choice.blocks[place / kLanes], derivatives, gradient);
  }
}

// Later counts may be far larger than any in the fit, so term_of() clamps inputs to these maxima.
void raise_ceilings(const Choice& choice, Inputs& ceilings) {
  for (int32_t place = 0; place < choice.combined; ++place) {
    for (int input = 0; input < kInputs; ++input) {
      ceilings[input] =
          std::max(ceilings[input], choice.blocks[place / kLanes][input][place % kLanes]);
    }
  }
}

}  // namespace

float inverse_temperature(const Combiner& combiner) {
  return kLeastInverseTemperature * (1 + std::exp(combiner.of_loss[0]));
}

float second_weight(const Combiner& combiner) {
  return std::exp(combiner.of_loss[1]);
}

Lanes term_of(const Combiner& combiner, InputBlock inputs) {
  return vectorized([&] {
    for (int input = 0; input < kInputs; ++input) {
#pragma omp simd simdlen(kLanes)
      for (int lane = 0; lane < kLanes; ++lane)
        inputs[input][lane] = std::min(inputs[input][lane], combiner.ceilings[input]);
    }
    return combiner(inputs);
  });
}

std::optional<Combiner> fit_to_choices(std::span<const Choice> choices, const Combiner* start) {
  std::vector<const Choice*> examples;
  for (const Choice& choice : choices) {
    if (!choice.targets.empty()) examples.push_back(&choice);
  }
  if (examples.size() < kLeastChoices) return std::nullopt;
  const float penalty =
      start != nullptr
          ? kPenaltyOfMoving
          : std::min(kPenaltyOfChoices / static_cast<float>(examples.size()), kMostPenalty);
  Combiner fitted = fit_combiner(
      {std::ssize(examples), kChoicesOfABatch, penalty, start},
      [&](const Combiner& combiner, int64_t example, Combiner& gradient) {
        vectorized([&] { add_softmax_gradient(combiner, *examples[example], gradient); });
      });
  for (const Choice* choice : examples) raise_ceilings(*choice, fitted.ceilings);
  return fitted;
}

}  // namespace hastu::signals
