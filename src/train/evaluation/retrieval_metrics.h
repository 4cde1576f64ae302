// Hit rate, NDCG and MRR, and the most-popular baseline.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "store/metrics.h"
#include "train/split.h"

namespace hastu::train {

// 10, 50, 200, and those that the config asks for.
std::set<int> cutoffs_of(const Config& config);

// Means over `targets`, of which those without a rank in `ranks` count as misses.
store::Metrics metrics_of(std::span<const int32_t> ranks, int64_t targets,
                          const std::set<int>& cutoffs);

// The rank of each test event when items are ordered by their count among the training events, and
// equally popular items by index.
std::vector<int32_t> most_popular_ranks(const data::Interactions& log, const Split& split,
                                        model::Removed removed);

}  // namespace hastu::train
