// A combiner that chooses among items. An item's logit is
//
//   inverse_temperature() * a score + second_weight() * its second input + the combiner's result
//
// where the first input is kScoreScale times that score. Items that the combiner is not asked about
// have the first two terms alone.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "signals/combiner.h"

namespace hastu::signals {

inline constexpr float kScoreScale = 5;  // which takes a cosine to about 1

// Both are positive.
float inverse_temperature(const Combiner& combiner);
float second_weight(const Combiner& combiner);

// The last term, with the inputs kept to the range that it was fitted on.
Lanes term_of(const Combiner& combiner, InputBlock inputs);

// The items that competed for a user's next event.
struct Choice {
  std::vector<InputBlock> blocks;
  int32_t combined = 0;                      // the items in those
  std::vector<std::array<float, 2>> others;  // the first two inputs of the rest
  std::vector<int32_t> targets;              // places among all, those of the blocks first

  int32_t size() const { return combined + static_cast<int32_t>(others.size()); }
};

// By a softmax over each choice. It passes over those without a target, and gives nothing if too
// few are left to learn from. `start` is as Fitting has it.
std::optional<Combiner> fit_to_choices(std::span<const Choice> choices,
                                       const Combiner* start = nullptr);

}  // namespace hastu::signals
