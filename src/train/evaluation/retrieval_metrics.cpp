#include "train/evaluation/retrieval_metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hastu::train {
namespace {

double gain_at(int32_t rank) {
  return 1 / std::log2(rank + 1.0);
}

std::span<const int32_t> ranks_of(const infer::Prediction& prediction,
                                  std::span<const int32_t> all) {
  return all.subspan(prediction.first_target, prediction.targets);
}

void add_to_slice(std::vector<Slice>& slices, int64_t number, double figure) {
  Slice& slice = *std::prev(std::ranges::upper_bound(slices, number, {}, &Slice::least));
  slice.mean += (figure - slice.mean) / static_cast<double>(++slice.cases);
}

// `figures` are those of the predictions, of which a user's are consecutive and not independent.
double standard_error(const infer::Predictions& predictions, std::span<const double> figures) {
  const auto count = static_cast<double>(figures.size());
  const double mean = std::accumulate(figures.begin(), figures.end(), 0.0) / count;
  double squares = 0;
  double of_user = 0;
  for (size_t index = 0; index < figures.size(); ++index) {
    of_user += figures[index] - mean;
    if (index + 1 < figures.size() &&
        predictions.all[index + 1].user == predictions.all[index].user)
      continue;
    squares += of_user * of_user;
    of_user = 0;
  }
  return std::sqrt(squares) / count;
}

}  // namespace

store::AtCutoff figures_of(const infer::Prediction& prediction, std::span<const int32_t> ranks,
                           int cutoff) {
  store::AtCutoff figures;
  for (const int32_t rank : ranks) {
    if (rank > cutoff || rank == ops::kMissed) continue;
    figures = {1, figures.ndcg + gain_at(rank), figures.recall + 1};
  }
  if (figures.hit_rate == 0 || prediction.wanted == 1) return figures;
  double ideal = 0;
  for (int32_t rank = 1; rank <= std::min(cutoff, prediction.wanted); ++rank)
    ideal += gain_at(rank);
  return {1, figures.ndcg / ideal, figures.recall / prediction.wanted};
}

std::set<int> cutoffs_of(const config::Config& config) {
  std::set<int> cutoffs{10, 50, 200, config.stopping_metric.cutoff};
  for (const config::Metric& metric : config.metrics) cutoffs.insert(metric.cutoff);
  cutoffs.erase(0);
  return cutoffs;
}

store::Metrics metrics_of(const infer::Predictions& predictions, std::span<const int32_t> ranks,
                          int64_t count, const std::set<int>& cutoffs) {
  const auto divisor = static_cast<double>(count);
  store::Metrics metrics;
  for (const int cutoff : cutoffs) {
    store::AtCutoff sums;
    for (const infer::Prediction& prediction : predictions.all) {
      const store::AtCutoff own = figures_of(prediction, ranks_of(prediction, ranks), cutoff);
      sums = {sums.hit_rate + own.hit_rate, sums.ndcg + own.ndcg, sums.recall + own.recall};
    }
    metrics.at[cutoff] = {sums.hit_rate / divisor, sums.ndcg / divisor, sums.recall / divisor};
  }
  for (const infer::Prediction& prediction : predictions.all) {
    const int32_t first_hit = std::ranges::min(ranks_of(prediction, ranks));
    if (first_hit != ops::kMissed) metrics.mrr += 1.0 / first_hit;
  }
  metrics.mrr /= divisor;
  return metrics;
}

Details details_of(const infer::Predictions& predictions, const infer::Ranks& ranks,
                   std::span<const float> events) {
  Details details{.by_history = {{1}, {5}, {20}, {100}},
                  .by_popularity = {{0}, {1}, {10}, {100}, {1000}}};
  std::vector<double> ndcgs;
  for (const infer::Prediction& prediction : predictions.all) {
    ndcgs.push_back(
        figures_of(prediction, ranks_of(prediction, ranks.of_targets), kListLength).ndcg);
    add_to_slice(details.by_history, std::ssize(predictions.past_of(prediction).items),
                 ndcgs.back());
  }
  details.ndcg_error = standard_error(predictions, ndcgs);
  for (size_t index = 0; index < predictions.targets.size(); ++index) {
    add_to_slice(details.by_popularity, static_cast<int64_t>(events[predictions.targets[index]]),
                 ranks.of_targets[index] <= kListLength ? 1.0 : 0.0);
  }

  // Each item is given one event more, since some have none.
  const double total =
      std::accumulate(events.begin(), events.end(), static_cast<double>(events.size()));
  std::vector<bool> is_recommended(events.size());
  double listed = 0;
  for (const int32_t item : ranks.best) {
    if (item == ops::kNoItem) continue;
    is_recommended[item] = true;
    details.novelty += (std::log2(total / (events[item] + 1)) - details.novelty) / ++listed;
  }
  details.coverage = static_cast<double>(std::ranges::count(is_recommended, true)) /
                     static_cast<double>(events.size());
  return details;
}

}  // namespace hastu::train
