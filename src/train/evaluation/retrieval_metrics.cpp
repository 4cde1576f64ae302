#include "train/evaluation/retrieval_metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include "ops/topk/topk.h"

namespace hastu::train {
namespace {

// Each item's place from the most popular, counted from 1.
std::vector<int32_t> popularity_places(const data::Interactions& log, const Parts& parts) {
  std::vector<int64_t> counts(log.item_count());
  for (const data::UserParts& user : parts.users) {
    for (int64_t event = user.train.begin; event < user.train.end; ++event) {
      ++counts[log.items[event]];
    }
  }
  std::vector<int32_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t item) { return counts[item]; });
  std::vector<int32_t> places(order.size());
  for (int32_t place = 0; place < std::ssize(order); ++place) places[order[place]] = place + 1;
  return places;
}

}  // namespace

std::set<int> cutoffs_of(const Config& config) {
  std::set<int> cutoffs{10, 50, 200, config.stopping_metric.cutoff};
  for (const config::Metric& metric : config.metrics) cutoffs.insert(metric.cutoff);
  cutoffs.erase(0);
  return cutoffs;
}

store::Metrics metrics_of(std::span<const int32_t> ranks, int64_t targets,
                          const std::set<int>& cutoffs) {
  const auto count = static_cast<double>(targets);
  store::Metrics metrics;
  for (const int cutoff : cutoffs) metrics.at[cutoff] = {};
  const int largest = *cutoffs.rbegin();
  for (const int32_t rank : ranks) {
    if (rank == ops::kMissed) continue;
    metrics.mrr += 1.0 / rank;
    if (rank > largest) continue;
    const double gain = 1 / std::log2(rank + 1.0);
    for (auto& [cutoff, sums] : metrics.at) {
      if (rank > cutoff) continue;
      sums.hit_rate += 1;
      sums.ndcg += gain;
    }
  }
  for (auto& [cutoff, sums] : metrics.at) sums = {sums.hit_rate / count, sums.ndcg / count};
  metrics.mrr /= count;
  return metrics;
}

std::vector<int32_t> most_popular_ranks(const data::Interactions& log, const Split& split,
                                        model::Removed removed) {
  const std::vector<int32_t> places = popularity_places(log, split.parts);
  std::vector<int32_t> ranks;
  ranks.reserve(split.test.events);
  std::vector<int32_t> seen;  // the places of the window's items so far: sorted, and each once
  for (const model::Window& window : split.test.windows) {
    seen.clear();
    const EventRange targets = retrieved_by(window);
    for (int64_t event = window.first; event < targets.end; ++event) {
      const int32_t place = places[log.items[event]];
      const auto next = std::ranges::lower_bound(seen, place);
      const bool repeats = next != seen.end() && *next == place;
      if (event >= targets.begin) {
        ranks.push_back(repeats ? ops::kMissed : place - static_cast<int32_t>(next - seen.begin()));
      }
      if (!repeats && removed == model::Removed::kInputItems) seen.insert(next, place);
    }
  }
  return ranks;
}

}  // namespace hastu::train
