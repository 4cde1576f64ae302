#include "infer/predictions.h"

#include <algorithm>

#include "data/baskets.h"

namespace hastu::infer {

ops::ItemRun Predictions::removed_by(const Prediction& prediction, model::Removed removed) const {
  const int64_t first = removed == model::Removed::kInputItems ? windows[prediction.window].first
                        : removed == model::Removed::kHistory  ? log->offsets[prediction.user]
                                                               : prediction.end;
  return {first, prediction.end - first};
}

Predictions predictions_of(const data::Interactions& log, std::span<const model::Window> windows,
                           bool baskets, const data::EventTypes& types) {
  const data::Targets wanted(types, log);
  Predictions predictions{&log, baskets, {windows.begin(), windows.end()}};
  std::vector<int32_t>& targets = predictions.targets;
  for (int32_t index = 0; index < std::ssize(windows); ++index) {
    const model::Window& window = windows[index];
    for (int32_t read = std::max(window.unscored, 0); read < window.length; ++read) {
      const int64_t end = window.first + read + 1;
      const data::EventRange next =
          baskets ? data::basket_at(log, window.sample, end) : data::EventRange{end, end + 1};
      if (next.begin < end || wanted.count(next.begin, next.end) == 0) continue;
      const int64_t first = std::ssize(targets);
      for (int64_t event = next.begin; event < next.end; ++event) {
        if (wanted.has(event)) targets.push_back(log.items[event]);
      }
      std::sort(targets.begin() + first, targets.end());
      targets.erase(std::unique(targets.begin() + first, targets.end()), targets.end());
      const auto count = static_cast<int32_t>(std::ssize(targets) - first);
      predictions.all.push_back({index, window.sample, end, first, count, count});
    }
  }
  return predictions;
}

}  // namespace hastu::infer
