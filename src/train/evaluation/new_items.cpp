#include "train/evaluation/new_items.h"

#include <algorithm>
#include <memory>

#include "train/evaluation/retrieval_metrics.h"

namespace hastu::train {
namespace {

infer::Predictions with_targets_in(const infer::ItemSet& set, const infer::Predictions& all) {
  infer::Predictions some{all.log, all.baskets};
  int32_t last_window = -1;
  for (const infer::Prediction& prediction : all.all) {
    const int64_t first = std::ssize(some.targets);
    std::ranges::copy_if(all.targets_of(prediction), std::back_inserter(some.targets),
                         [&](int32_t item) { return set.contains(item); });
    const auto count = static_cast<int32_t>(std::ssize(some.targets) - first);
    if (count == 0) continue;
    if (prediction.window != last_window) some.windows.push_back(all.windows[prediction.window]);
    last_window = prediction.window;
    some.all.push_back({static_cast<int32_t>(some.windows.size()) - 1, prediction.user,
                        prediction.end, first, count, count});
  }
  return some;
}

}  // namespace

std::optional<NewItems> measure_new_items(infer::WindowScorer& scorer, const model::Events& events,
                                          const infer::Predictions& predictions,
                                          model::Removed removed,
                                          const signals::ItemSignals* signals, infer::ItemSet set) {
  const infer::Predictions some = with_targets_in(set, predictions);
  if (some.all.empty()) return std::nullopt;
  const auto among = [&](const infer::Allowed& allowed) {
    const infer::Ranks ranks = scorer.rank(events, some, removed, signals, 0, allowed);
    return metrics_of(some, ranks.of_targets, std::ssize(some.all), {kListLength})
        .at.at(kListLength);
  };
  const int64_t items = set.count();
  return NewItems{items, std::ssize(some.all), among(nullptr),
                  among(std::make_shared<const infer::ItemSet>(std::move(set)))};
}

}  // namespace hastu::train
