#include "data/log/statistics.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "data/placeholders.h"

namespace hastu::data {
namespace {

int64_t count_missing(const Feature& feature) {
  int64_t count = 0;
  for (int32_t index = 0; index < feature.ids.size(); ++index) {
    const std::string_view id = feature.ids[index];
    if (id.empty() || is_placeholder(id)) count += std::ranges::count(feature.values, index);
  }
  return count;
}

void summarise_features(const Interactions& log, Statistics& statistics) {
  if (log.actions) statistics.missing_actions = count_missing(*log.actions);
  statistics.missing_contexts.resize(log.contexts.size());
  std::ranges::transform(log.contexts, statistics.missing_contexts.begin(), count_missing);

  statistics.positives.resize(log.tasks.size());
  for (size_t task = 0; task < log.tasks.size(); ++task) {
    const int32_t bits = log.tasks.size() == 1 ? ~0 : 1 << task;
    statistics.positives[task] = std::ranges::count_if(
        log.labels, [&](int32_t label) { return label > 0 && (label & bits) != 0; });
  }
  if (!log.labels.empty()) statistics.largest_label = std::ranges::max(log.labels);
}

}  // namespace

Statistics summarise(const Interactions& log) {
  Statistics statistics;
  if (log.user_count() == 0) return statistics;

  std::vector<int64_t> lengths(log.user_count());
  std::vector<int64_t> last_event_of(log.item_count(), -1);
  for (int32_t user = 0; user < log.user_count(); ++user) {
    lengths[user] = log.length(user);
    for (int64_t event = log.offsets[user]; event < log.offsets[user + 1]; ++event) {
      const int64_t last = std::exchange(last_event_of[log.items[event]], event);
      if (last < log.offsets[user]) continue;
      ++statistics.repeated_events;
      if (log.has_times() && log.times[last] == log.times[event]) ++statistics.duplicate_events;
    }
  }
  const auto median = lengths.begin() + std::ssize(lengths) / 2;
  std::ranges::nth_element(lengths, median);
  statistics.shortest_history = std::ranges::min(lengths);
  statistics.median_history = *median;
  statistics.longest_history = std::ranges::max(lengths);

  if (log.has_times()) {
    const auto [first, last] = std::ranges::minmax(log.times);
    statistics.first_time = first;
    statistics.last_time = last;
  }
  summarise_features(log, statistics);
  return statistics;
}

}  // namespace hastu::data
