// Simple recommenders, which a model has to beat. Each ranks the items that it has a score for, and
// then the rest by popularity; equally popular items go by their index.
#pragma once

#include <array>
#include <vector>

#include "infer/predictions.h"

namespace hastu::train {

// The most popular items; the user's own most frequent; those that follow the latest ones, by the
// links' `follows` and `precedes`; and those that occur with them, by `together`.
inline constexpr std::array kBaselineNames{"most_popular", "own_items", "sequential_rules",
                                           "item_neighbours"};

// Each has the best kListLength items. Counts without links give only the first baseline.
std::vector<infer::Ranks> baseline_ranks(const infer::Predictions& predictions,
                                         model::Removed removed, const signals::ItemCounts& counts);

}  // namespace hastu::train
