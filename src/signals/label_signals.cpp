#include "signals/label_signals.h"

#include <algorithm>
#include <cmath>

#include "core/log_sigmoid.h"
#include "model/vocabulary.h"
#include "signals/related.h"

namespace hastu::signals {
namespace {

constexpr float kPriorEvents = 5;  // at the overall rate, from which every rate starts
constexpr std::array kRateDecays{1.0F, 0.95F, 0.7F};  // of an event, for each later one
constexpr int kLeastLabels = 100;
constexpr int kLabelsOfABatch = 512;
constexpr float kPenaltyOfAll = 20;
constexpr float kPenaltyOfDiffering = 200;  // of one output's combiner, from that of all

// The inputs. Log odds are relative to those of the overall rate.
enum Input { kOfHstu, kOfItem, kOfItemShrunk, kItemEvents, kUserEvents, kOfUser };

float log_odds(float rate) {
  return std::log(rate / (1 - rate));
}

const float* row_of(const LabelCounts& counts, const std::vector<float>& rows, int32_t index) {
  return &rows[size_t{1} * index * (counts.outputs + 1)];
}

float overall_rate(const LabelCounts& counts, int output) {
  const float rate = (counts.overall[output + 1] + 0.5F) / (counts.overall[0] + 1);
  return std::clamp(rate, 1e-5F, 1 - 1e-5F);
}

float smoothed_rate(float positives, float events, float prior, float prior_events = kPriorEvents) {
  return std::clamp((positives + prior_events * prior) / (events + prior_events), 1e-6F, 1 - 1e-6F);
}

float item_rate(const LabelCounts& counts, int32_t item, int output,
                float prior_events = kPriorEvents) {
  if (item < 0) return overall_rate(counts, output);
  const float* row = row_of(counts, counts.of_items, item);
  return smoothed_rate(row[output + 1], row[0], overall_rate(counts, output), prior_events);
}

// Of one output against the rest.
float log_odds_of(const model::RankingHead& head, std::span<const float> logits, size_t output) {
  if (!head.multi_class()) return logits[output];
  float rest = 1e-30F;
  const float top = std::ranges::max(logits);
  for (size_t other = 0; other < logits.size(); ++other) {
    if (other != output) rest += std::exp(logits[other] - top);
  }
  return logits[output] - top - std::log(rest);
}

// What the combiner corrects is halfway between HSTU and the counts, so that an output with few
// positives to fit it on still has both.
float combined(const LabelCounts& counts, size_t output, const Combiner& combiner,
               const Inputs& inputs) {
  return log_odds(overall_rate(counts, static_cast<int>(output))) +
         (inputs[kOfHstu] + inputs[kOfItemShrunk] + inputs[kOfUser]) / 2 + combiner(inputs);
}

}  // namespace

LabelCounts count_labels(const model::ModelConfig& config, const data::Interactions& log,
                         const data::Parts& parts) {
  const model::RankingHead& head = *config.ranking;
  const int outputs = head.widths.back();
  const size_t width = outputs + 1;
  const bool reads_actions = config.schema.has(model::Scope::kEvent);
  std::vector<double> overall(width), of_items(width * log.item_count());
  std::vector<double> of_actions(reads_actions ? width * log.actions->ids.size() : 0);
  for (const data::UserParts& user : parts.users) {
    for (int64_t event = user.train.begin; event < user.train.end; ++event) {
      if (log.labels[event] == model::kUnknown) continue;
      const auto count_in = [&](double* row) {
        row[0] += 1;
        for (int output = 0; output < outputs; ++output) {
          row[output + 1] += head.is_positive(log.labels[event], output) ? 1 : 0;
        }
      };
      count_in(overall.data());
      count_in(&of_items[width * log.items[event]]);
      if (reads_actions) count_in(&of_actions[width * log.actions->values[event]]);
    }
  }
  return {outputs,
          {overall.begin(), overall.end()},
          {of_items.begin(), of_items.end()},
          {of_actions.begin(), of_actions.end()}};
}

UserRates rates_of(const LabelCounts& counts, std::span<const int32_t> items,
                   std::span<const int32_t> actions) {
  struct Sums {
    float weight = 1, events = 0, positives = 0;
    float expected = 0;  // by the items' own rates
  };
  UserRates user(counts.outputs);
  for (int output = 0; output < counts.outputs; ++output) {
    std::array<Sums, kRateDecays.size()> spans{};
    const int64_t last = std::ssize(actions) - 1;
    for (int64_t event = last; event >= 0 && event > last - kOwnEvents; --event) {
      if (actions[event] < 0) continue;
      const float* action = row_of(counts, counts.of_actions, actions[event]);
      if (action[0] == 0) continue;
      const float expected = item_rate(counts, items[event], output);
      for (size_t span = 0; span < spans.size(); ++span) {
        Sums& sums = spans[span];
        sums.events += sums.weight;
        sums.positives += sums.weight * action[output + 1] / action[0];
        sums.expected += sums.weight * expected;
        sums.weight = std::max(sums.weight * kRateDecays[span], 1e-12F);
      }
    }
    const float overall = overall_rate(counts, output);
    user[output][kUserEvents] = std::log1p(spans[0].events) / 4;
    float* next = &user[output][kOfUser];
    for (const Sums& sums : spans) {
      const float own = log_odds(smoothed_rate(sums.positives, sums.events, overall));
      *next++ = own - log_odds(overall);
      *next++ = own - log_odds(smoothed_rate(sums.expected, sums.events, overall));
    }
  }
  return user;
}

void add_inputs(const model::RankingHead& head, const LabelCounts& counts, const UserRates& user,
                int32_t item, std::span<const float> logits, std::vector<Inputs>& inputs) {
  for (int output = 0; output < counts.outputs; ++output) {
    Inputs& own = inputs.emplace_back(user[output]);
    const float overall = overall_rate(counts, output);
    own[kOfHstu] = log_odds_of(head, logits, output) - log_odds(overall);
    own[kOfItem] = log_odds(item_rate(counts, item, output)) - log_odds(overall);
    // From enough events at the overall rate to have one of the rarer label.
    const float enough = kPriorEvents + 1 / std::min(overall, 1 - overall);
    own[kOfItemShrunk] = log_odds(item_rate(counts, item, output, enough)) - log_odds(overall);
    own[kItemEvents] = item < 0 ? 0 : std::log1p(*row_of(counts, counts.of_items, item)) / 4;
  }
}

// A class gets the logarithm of its probability, which the softmax then only scales.
std::vector<float> LabelSignals::logits(const model::RankingHead& head,
                                        std::span<const Inputs> inputs) const {
  std::vector<float> all(inputs.size());
  for (size_t index = 0; index < all.size(); ++index) {
    const size_t output = index % combiners.size();
    const float logit = combined(counts, output, combiners[output], inputs[index]);
    all[index] = head.multi_class() ? log_sigmoid(logit) : logit;
  }
  return all;
}

// One combiner is fitted to all outputs, and each one's own from that, so that a rare label learns
// from the common ones.
std::vector<Combiner> fit_to_labels(const model::RankingHead& head, const LabelCounts& counts,
                                    std::span<const Inputs> inputs,
                                    std::span<const int32_t> labels) {
  if (labels.size() < kLeastLabels) return {};
  const int64_t outputs = counts.outputs;
  const ExampleGradient of_any_output = [&](const Combiner& combiner, int64_t place,
                                            Combiner& gradient) {
    const auto output = static_cast<size_t>(place % outputs);
    const float probability =
        std::exp(log_sigmoid(combined(counts, output, combiner, inputs[place])));
    const float label = head.is_positive(labels[place / outputs], output) ? 1 : 0;
    combiner.backward(inputs[place], probability - label, gradient);
  };
  const Combiner pooled =
      fit_combiner({std::ssize(inputs), kLabelsOfABatch, kPenaltyOfAll}, of_any_output);
  if (outputs == 1) return {pooled};
  std::vector<Combiner> combiners(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    combiners[output] =
        fit_combiner({std::ssize(labels), kLabelsOfABatch, kPenaltyOfDiffering, &pooled},
                     [&](const Combiner& combiner, int64_t example, Combiner& gradient) {
                       of_any_output(combiner, example * outputs + output, gradient);
                     });
  }
  return combiners;
}

}  // namespace hastu::signals
