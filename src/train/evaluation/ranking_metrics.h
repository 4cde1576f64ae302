// Exact AUC and log loss, and the baseline of user and item means.
//
// Logits and scores are [predictions, the head's last width]: a column a task, or a column a class.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "store/metrics.h"
#include "train/split.h"

namespace hastu::train {

// The share of all pairs in which the positive scores higher. A tie counts half, and a pair with a
// score that is not a number counts nothing. There is no value without both kinds.
std::optional<double> exact_auc(std::vector<double> positives, std::vector<double> negatives);

// Of the events that the windows predict, in order.
std::vector<int32_t> labels_of(const data::Interactions& log,
                               std::span<const model::Window> windows);

// The AUC of a multi-class head is the mean, over the classes that occur, of one against the rest.
// Throws InputError for a class that the head does not have.
store::Metrics metrics_of(const model::RankingHead& head, std::span<const float> logits,
                          std::span<const int32_t> labels);

// On the test events, of the user's mean label plus the item's, less the overall mean. All three
// are of the training events.
store::Metrics mean_baseline(const model::RankingHead& head, const data::Interactions& log,
                             const Split& split);

}  // namespace hastu::train
