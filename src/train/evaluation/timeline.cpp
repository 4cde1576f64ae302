#include "train/evaluation/timeline.h"

#include <algorithm>
#include <numeric>

#include "data/baskets.h"

namespace hastu::train {
namespace {

constexpr int64_t kEventsOfASpan = 256;
constexpr int64_t kLeastSpansOfALog = 100;
constexpr double kShortestSpan = 30, kLongestSpan = 1e9;  // seconds
constexpr size_t kEventsOfAnEnding = 10'000;

// It reorders `times`.
int64_t time_at(std::vector<int64_t>& times, int64_t place) {
  std::ranges::nth_element(times, times.begin() + place);
  return times[place];
}

// Of the latest events, the last tenth may take as long as the other nine. An event beyond that is
// an outlier, and gets the time of the one before it.
void pull_in_strays(std::span<Stamp> timeline) {
  const std::span<Stamp> ending = timeline.last(std::min(timeline.size(), kEventsOfAnEnding));
  const Stamp& last_tenth = ending[ending.size() * 9 / 10];
  const double limit =
      2 * static_cast<double>(last_tenth.time) - static_cast<double>(ending.front().time);
  for (size_t place = 1; place < ending.size(); ++place) {
    if (static_cast<double>(ending[place].time) > limit)
      ending[place].time = ending[place - 1].time;
  }
}

signals::TimedEvents events_before(const data::Interactions& log, int32_t user, int64_t end) {
  const int64_t length = end - log.offsets[user];
  return {log.items_of(user).first(length), log.times_of(user).first(length)};
}

void add_to_trends(const data::Interactions& log, Stamp stamp, signals::Trends& trends) {
  trends.add(stamp.user, events_before(log, stamp.user, stamp.event + 1), stamp.time);
}

}  // namespace

std::vector<Stamp> timeline_of(const data::Interactions& log, const Parts& parts, int64_t count) {
  std::vector<int64_t> times;
  for (const data::UserParts& own : parts.users)
    times.insert(times.end(), log.times.begin() + own.train.begin,
                 log.times.begin() + own.train.end);
  if (times.empty()) return {};
  const int64_t first = time_at(times, std::max<int64_t>(std::ssize(times) - count, 0));
  std::vector<Stamp> timeline;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const EventRange own = parts.users[user].train;
    for (int64_t event = own.end - 1; event >= own.begin && log.times[event] >= first; --event)
      timeline.push_back({log.times[event], event, user});
  }
  std::ranges::sort(timeline);
  pull_in_strays(timeline);
  return timeline;
}

int64_t span_of(const data::Interactions& log) {
  std::vector<int64_t> times = log.times;
  const int64_t events = std::ssize(times);
  const int64_t first = events * 3 / 4, last = events * 95 / 100;  // which stray times do not move
  const double seconds =
      static_cast<double>(time_at(times, last)) - static_cast<double>(time_at(times, first));
  const int64_t wanted = std::clamp<int64_t>(events / kLeastSpansOfALog, 1, kEventsOfASpan);
  const double span = seconds * static_cast<double>(wanted) / static_cast<double>(last - first + 1);
  return static_cast<int64_t>(std::clamp(span, kShortestSpan, kLongestSpan));
}

signals::Trends count_trends(const data::Interactions& log, const Parts& parts, int64_t span) {
  const std::vector<Stamp> timeline = timeline_of(log, parts, kEventsOfTrends);
  signals::Trends trends(span, timeline.empty() ? 0 : timeline.front().time);
  for (const Stamp stamp : timeline) add_to_trends(log, stamp, trends);
  return trends.rescaled();
}

infer::Predictions predictions_at(const data::Interactions& log, const Config& config,
                                  std::span<const Stamp> events, int64_t most) {
  const data::Targets targets(config.model.event_types, log);
  const auto is_predicted = [&](Stamp stamp) {
    if (stamp.event == log.offsets[stamp.user]) return false;
    if (!config.model.baskets) return targets.has(stamp.event);
    return log.times[stamp.event - 1] < log.times[stamp.event] &&
           targets.count(stamp.event, data::basket_at(log, stamp.user, stamp.event).end) > 0;
  };
  const int64_t count = std::ranges::count_if(events, is_predicted);
  std::vector<model::Window> windows;
  int64_t place = 0;
  for (const Stamp stamp : events) {
    if (is_predicted(stamp) && place++ * most % count < most)
      windows.push_back({.first = stamp.event - 1, .length = 1, .sample = stamp.user});
  }
  return infer::predictions_of(log, windows, config.model.baskets, config.model.event_types);
}

std::vector<signals::Trending> read_trends(signals::Trends trends, std::span<const Stamp> timeline,
                                           const infer::Predictions& predictions) {
  const data::Interactions& log = *predictions.log;
  std::vector<size_t> order(predictions.all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return log.times[predictions.all[index].end]; });

  std::vector<signals::Trending> all(order.size());
  signals::TrendReader reader;
  auto next = timeline.begin();
  for (const size_t index : order) {
    const infer::Prediction& prediction = predictions.all[index];
    for (; next != timeline.end() && log.times[next->event] < log.times[prediction.end]; ++next)
      add_to_trends(log, *next, trends);
    all[index] = reader(trends, events_before(log, prediction.user, prediction.end));
  }
  return all;
}

}  // namespace hastu::train
