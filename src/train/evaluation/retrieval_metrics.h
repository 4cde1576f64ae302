// Hit rate, recall, NDCG and MRR, and what else there is to say of a list of recommendations.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "infer/predictions.h"
#include "store/metrics.h"

namespace hastu::train {

inline constexpr int kListLength = 10;  // the cut-off of the details

// 10, 50, 200, and those that the config asks for.
std::set<int> cutoffs_of(const config::Config& config);

// Of one prediction, from its targets' ranks. NDCG is 1 if the wanted items fill the first places.
store::AtCutoff figures_of(const infer::Prediction& prediction, std::span<const int32_t> ranks,
                           int cutoff);

// Means over `count` predictions, of which those that `predictions` lacks count as misses. `ranks`
// are those of its targets.
store::Metrics metrics_of(const infer::Predictions& predictions, std::span<const int32_t> ranks,
                          int64_t count, const std::set<int>& cutoffs);

// The mean of a figure, over the cases with a number from `least` up to the next slice's.
struct Slice {
  int64_t least;
  int64_t cases = 0;
  double mean = 0;
};

struct Details {
  double ndcg_error = 0;  // the standard error of the mean, with users as the independent draws
  double coverage = 0;    // the share of the catalogue that is recommended to anyone
  double novelty = 0;     // the mean of -log2 of a recommended item's share of the training events
  std::vector<Slice> by_history;     // NDCG of predictions, by the events before them
  std::vector<Slice> by_popularity;  // recall of targets, by their item's training events
};

// `ranks` has the best kListLength items, and `events` each item's training events.
Details details_of(const infer::Predictions& predictions, const infer::Ranks& ranks,
                   std::span<const float> events);

}  // namespace hastu::train
