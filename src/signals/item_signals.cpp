#include "signals/item_signals.h"

#include <algorithm>
#include <cmath>

#include "core/silu.h"

namespace hastu::signals {
namespace {

constexpr int kLeastExamples = 30;
constexpr int kExamplesOfABatch = 64;
// The penalty, times the examples: a few hundred of them are easily learnt by heart.
constexpr float kPenaltyOfExamples = 2000;
constexpr float kMostPenalty = 15;

// The first two inputs, which every item has, are scaled to about 1.
constexpr float kCosineScale = 5;
constexpr float kPopularityScale = 0.5F;

// However little HSTU helped on the held-out events: the final model knows what only they have.
constexpr float kLeastInverseTemperature = 6;

// A logit is inverse_temperature() * cosine + popularity_weight() * popularity + the combiner's.
// Both weights are positive.
float inverse_temperature(const Combiner& combiner) {
  return kLeastInverseTemperature * (1 + std::exp(combiner.of_loss[0]));
}
float popularity_weight(const Combiner& combiner) {
  return std::exp(combiner.of_loss[1]);
}

float popularity_of(const ItemCounts& counts, int32_t item) {
  return kPopularityScale * std::log(1 + counts.events[item]);
}

float log_of_count(float count) {
  return count > 0 ? std::log(1 + count) : 0;
}

Inputs inputs_of(const ItemCounts& counts, const Relations& relations, const Related& related,
                 float cosine, float popularity) {
  const Related& largest = relations.largest;
  const float repeat_rate = counts.repeats[related.item] / (counts.events[related.item] + 5);
  const float trend =
      2 + std::log((1 + counts.recent[related.item]) / (1 + counts.events[related.item]));
  const auto share = [&](float Related::*sum) {
    return 2 * std::sqrt(related.*sum / largest.*sum);
  };
  const auto size = [](float sum) { return 2 * std::sqrt(std::sqrt(sum)); };
  // Large if several of the history's items agree on it.
  const float agreement =
      std::max(related.together * related.together - related.together_squares, 0.0F);
  return {kCosineScale * cosine,
          popularity,
          size(relations.baskets) / 2,
          log_of_count(related.own),
          std::sqrt(related.own_recent),
          std::sqrt(related.own_latest),
          2 * std::sqrt(related.own / std::max(relations.baskets, 1.0F)),
          4 * repeat_rate,
          trend,
          share(&Related::follows_latest),
          size(related.follows_latest),
          share(&Related::precedes_latest),
          share(&Related::adjacent),
          size(related.adjacent),
          share(&Related::follows),
          size(related.follows),
          share(&Related::precedes),
          size(related.precedes),
          share(&Related::together),
          size(related.together),
          share(&Related::two_links),
          size(related.two_links),
          size(std::sqrt(agreement)),
          std::sqrt(related.links) / 2};
}

// Of the cross-entropy, with the targets' shares equal.
void add_softmax_gradient(const Combiner& combiner, std::span<const Candidate> candidates,
                          Combiner& gradient) {
  const float cosine_weight = inverse_temperature(combiner) / kCosineScale;
  const float of_popularity = popularity_weight(combiner);
  std::vector<float> weights(candidates.size());
  std::ranges::transform(candidates, weights.begin(), [&](const Candidate& each) {
    return cosine_weight * each.inputs[0] + of_popularity * each.inputs[1] +
           (each.is_related ? combiner(each.inputs) : 0);
  });
  const float top = std::ranges::max(weights);
  float total = 0;
  for (float& weight : weights) total += weight = simd_exp(std::max(weight - top, -40.0F));
  const auto targets =
      static_cast<float>(std::ranges::count(candidates, true, &Candidate::is_target));
  for (size_t index = 0; index < candidates.size(); ++index) {
    const Candidate& each = candidates[index];
    const float derivative = weights[index] / total - (each.is_target ? 1 / targets : 0);
    gradient.of_loss[0] +=
        derivative * each.inputs[0] * (cosine_weight - kLeastInverseTemperature / kCosineScale);
    gradient.of_loss[1] += derivative * each.inputs[1] * of_popularity;
    if (each.is_related) combiner.backward(each.inputs, derivative, gradient);
  }
}

}  // namespace

std::vector<float> ItemSignals::priors() const {
  const float weight = popularity_weight(combiner) / inverse_temperature(combiner);
  std::vector<float> all(counts.events.size());
  for (int32_t item = 0; item < std::ssize(all); ++item)
    all[item] = weight * popularity_of(counts, item);
  return all;
}

void ItemSignals::add_terms(const Relations& relations, std::span<const int32_t> items,
                            std::span<float> scores) const {
  const float temperature = 1 / inverse_temperature(combiner);
  const float of_popularity = temperature * popularity_weight(combiner);
  const Related* const end = relations.related.data() + relations.related.size();
  const Related* next = relations.related.data();  // which it mostly is, if the items are in order
  for (size_t index = 0; index < items.size(); ++index) {
    const Related* related =
        next != end && next->item == items[index] ? next : relations.find(items[index]);
    if (related == nullptr) continue;
    next = related + 1;
    if (std::isinf(scores[index])) continue;
    const float popularity = popularity_of(counts, related->item);
    Inputs inputs = inputs_of(counts, relations, *related,
                              scores[index] - of_popularity * popularity, popularity);
    std::ranges::transform(inputs, combiner.ceilings, inputs.begin(),
                           [](float input, float ceiling) { return std::min(input, ceiling); });
    scores[index] += temperature * combiner(inputs);
  }
}

float squashed(float score) {
  return score / (1 + std::abs(score));
}

Candidate candidate_of(const ItemCounts& counts, const Relations& relations, int32_t item,
                       const Related* related, float cosine) {
  const float popularity = popularity_of(counts, item);
  if (related == nullptr) return {.inputs = {kCosineScale * cosine, popularity}};
  return {.inputs = inputs_of(counts, relations, *related, cosine, popularity), .is_related = true};
}

std::optional<Combiner> fit_to_candidates(std::span<const Candidate> candidates) {
  std::vector<std::span<const Candidate>> examples;
  for (size_t first = 0, end = 1; first < candidates.size(); ++end) {
    if (end < candidates.size() && candidates[end].example == candidates[first].example) continue;
    examples.push_back(candidates.subspan(first, end - first));
    first = end;
  }
  if (examples.size() < kLeastExamples) return std::nullopt;
  const float penalty =
      std::min(kPenaltyOfExamples / static_cast<float>(examples.size()), kMostPenalty);
  Combiner fitted =
      fit_combiner({std::ssize(examples), kExamplesOfABatch, penalty},
                   [&](const Combiner& combiner, int64_t example, Combiner& gradient) {
                     add_softmax_gradient(combiner, examples[example], gradient);
                   });
  // The final model's counts are larger, and may be far larger, than any that were fitted on.
  for (const Candidate& each : candidates) {
    for (int input = 0; input < kInputs; ++input)
      fitted.ceilings[input] = std::max(fitted.ceilings[input], each.inputs[input]);
  }
  return fitted;
}

}  // namespace hastu::signals
