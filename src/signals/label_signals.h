// A ranking model's logits with their counted signals: the item's and the user's rates of each
// label. A request has actions and no labels, so a user's labels are those that their actions
// usually have; by default the action is the label.
#pragma once

#include <span>
#include <vector>

#include "data/splits.h"
#include "model/config.h"
#include "signals/combiner.h"

namespace hastu::signals {

// A head with more classes gets no signals, since they take items times outputs of memory.
inline constexpr int kMostOutputs = 32;

// An output is a task, or a class. A row of counts is the events, and then each output's positives.
struct LabelCounts {
  int outputs = 0;
  std::vector<float> overall;     // one row
  std::vector<float> of_items;    // a row each
  std::vector<float> of_actions;  // a row each; none if the model reads no actions

  bool operator==(const LabelCounts&) const = default;
};

// Reads only the training events of `parts`.
LabelCounts count_labels(const model::ModelConfig& config, const data::Interactions& log,
                         const data::Parts& parts);

// For each output, the inputs that depend on the history alone. Items and actions may be unknown,
// and `actions` empty.
using UserRates = std::vector<Inputs>;
UserRates rates_of(const LabelCounts& counts, std::span<const int32_t> items,
                   std::span<const int32_t> actions);

// Appends the inputs of each output, from the head's logits for one item.
void add_inputs(const model::RankingHead& head, const LabelCounts& counts, const UserRates& user,
                int32_t item, std::span<const float> logits, std::vector<Inputs>& inputs);

struct LabelSignals {
  LabelCounts counts;
  std::vector<Combiner> combiners;  // of each output

  // Logits that take the place of the head's: [predictions, outputs], as `inputs` are.
  std::vector<float> logits(const model::RankingHead& head, std::span<const Inputs> inputs) const;

  bool operator==(const LabelSignals&) const = default;
};

// By each output's log loss. None if the labels are too few to learn from.
std::vector<Combiner> fit_to_labels(const model::RankingHead& head, const LabelCounts& counts,
                                    std::span<const Inputs> inputs,
                                    std::span<const int32_t> labels);

}  // namespace hastu::signals
