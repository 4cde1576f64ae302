#include "signals/trends.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace hastu::signals {
namespace {

constexpr int64_t kEventsBefore = 6;  // from which an event is a transition

// These are in shortest spans.
constexpr double kLongestStep = kSpans[2];  // of the clock: a pause does not wipe the long trends
constexpr double kRescalingInterval = 25;
constexpr double kPauseOfAVisit = kSpans[1];

constexpr float kFaded = 0.02F;    // the count over the longest span at which an item is dropped
constexpr float kNothing = 1e-9F;  // keeps counts clear of denormal numbers, which are slow

void add_to(Transitions& sums, Transitions weights) {
  sums.next_lately += weights.next_lately;
  sums.next += weights.next;
  sums.later += weights.later;
  sums.earlier += weights.earlier;
}

void unscale(float& count, float scale) {
  count = count > kNothing * scale ? count / scale : 0;
}

void unscale(Transitions& sums, const BySpan& scales) {
  unscale(sums.next_lately, scales[1]);
  unscale(sums.next, scales[2]);
  unscale(sums.later, scales[3]);
  unscale(sums.earlier, scales[3]);
}

// Keeps the strongest half, which leaves newcomers time to prove themselves.
void drop_weakest(Trends::Entry& entry, const BySpan& scales) {
  std::vector<std::pair<float, int32_t>> strengths;
  strengths.reserve(entry.transitions.size());
  for (const Transitions& each : entry.transitions) {
    strengths.emplace_back(
        each.next_lately / scales[1] * 8 + each.next / scales[2] * 2 + each.nearby() / scales[3],
        strengths.size());
  }
  std::ranges::sort(strengths, std::greater());
  Trends::Entry kept{entry.trend};
  for (const auto& [strength, place] : std::span(strengths).first(strengths.size() / 2)) {
    kept.followers.push_back(entry.followers[place]);
    kept.transitions.push_back(entry.transitions[place]);
  }
  entry = std::move(kept);
}

}  // namespace

Trends::Trends(int64_t span, int64_t now, std::vector<Entry> entries)
    : span_(span), clock_(now), entries_(std::move(entries)) {
  index_entries();
}

void Trends::add(uint64_t user, TimedEvents history, int64_t latest) {
  const auto span = static_cast<double>(span_);
  const int64_t last = std::ssize(history.items) - 1;
  const auto time = static_cast<double>(history.times[last]);
  elapsed_ +=
      std::min(clock_.advance(user, std::min(history.times[last], latest)) / span, kLongestStep);
  const double lateness = std::max(static_cast<double>(now()) - time, 0.0) / span;
  BySpan weights{};
  for (size_t index = 0; index < kSpans.size(); ++index) {
    scales_[index] = static_cast<float>(std::exp(elapsed_ / kSpans[index]));
    weights[index] =
        static_cast<float>(std::exp(std::max((elapsed_ - lateness) / kSpans[index], -20.0)));
  }
  if (weights.back() > kFaded * scales_.back()) {
    const int32_t item = history.items[last];
    const bool opens =
        last == 0 || time - static_cast<double>(history.times[last - 1]) > kPauseOfAVisit * span;
    ItemTrend& own = entry_of(item).trend;
    for (ItemTrend* trend : {&own, &all_}) {
      std::ranges::transform(trend->events, weights, trend->events.begin(), std::plus());
      trend->openings += opens ? weights[1] : 0;
    }
    promote(own);
    for (int64_t distance = 1; distance <= std::min(last, kEventsBefore); ++distance) {
      const int32_t before = history.items[last - distance];
      const float next = distance == 1 ? 1 : 0;
      const float near = weights[3] / static_cast<float>(distance);
      add_transitions(before, item, {next * weights[1], next * weights[2], near, 0});
      add_transitions(item, before, {.earlier = near});
    }
  }
  if (elapsed_ > kRescalingInterval) rescale();
}

Trends Trends::rescaled() const {
  Trends copy = *this;
  copy.rescale();
  return {span_, now(), std::move(copy.entries_)};
}

const Trends::Entry* Trends::find(int32_t item) const {
  const bool has = static_cast<size_t>(item) < places_.size() && places_[item] > 0;
  return has ? &entries_[places_[item] - 1] : nullptr;
}

Trends::Entry& Trends::entry_of(int32_t item) {
  places_.resize(std::max<size_t>(places_.size(), item + 1));
  if (places_[item] == 0) {
    entries_.push_back({{.item = item, .age = static_cast<float>(-elapsed_)}});
    places_[item] = static_cast<int32_t>(entries_.size());
  }
  return entries_[places_[item] - 1];
}

// Counts only grow, so an item can become a leader only when it has just been taken.
void Trends::promote(const ItemTrend& trend) {
  for (size_t span = 0; span < kSpans.size(); ++span) {
    auto& [items, least] = leaders_[span];
    if (trend.events[span] <= least || std::ranges::count(items, trend.item) > 0) continue;
    if (items.size() < kLeaders) {
      items.push_back(trend.item);
      continue;
    }
    const auto events_of = [&](int32_t item) { return find(item)->trend.events[span]; };
    int32_t& weakest = *std::ranges::min_element(items, {}, events_of);
    least = events_of(weakest);
    if (trend.events[span] > least) weakest = trend.item;
  }
}

void Trends::add_transitions(int32_t from, int32_t to, Transitions weights) {
  places_.resize(std::max<size_t>(places_.size(), to + 1));
  Entry& entry = entry_of(from);
  add_to(entry.trend.to_all, weights);
  const auto place = std::ranges::find(entry.followers, to) - entry.followers.begin();
  if (place < std::ssize(entry.followers)) return add_to(entry.transitions[place], weights);
  if (entry.followers.size() == kMostTransitions) drop_weakest(entry, scales_);
  entry.followers.push_back(to);
  entry.transitions.push_back(weights);
}

void Trends::rescale() {
  for (Entry& entry : entries_) {
    ItemTrend& trend = entry.trend;
    for (size_t span = 0; span < kSpans.size(); ++span) unscale(trend.events[span], scales_[span]);
    unscale(trend.openings, scales_[1]);
    unscale(trend.to_all, scales_);
    for (Transitions& each : entry.transitions) unscale(each, scales_);
    trend.age = age_of(trend);
  }
  std::erase_if(entries_, [](const Entry& entry) {
    return entry.trend.events.back() + entry.trend.to_all.later < kFaded;
  });
  elapsed_ = 0;
  scales_.fill(1);
  index_entries();
}

void Trends::index_entries() {
  places_.clear();
  all_ = {};
  leaders_ = {};
  for (size_t place = 0; place < entries_.size(); ++place) {
    const Entry& entry = entries_[place];
    int32_t highest = entry.trend.item;
    for (const int32_t follower : entry.followers) highest = std::max(highest, follower);
    places_.resize(std::max<size_t>(places_.size(), highest + 1));
    places_[entry.trend.item] = static_cast<int32_t>(place + 1);
    std::ranges::transform(all_.events, entry.trend.events, all_.events.begin(), std::plus());
    all_.openings += entry.trend.openings;
    promote(entry.trend);
  }
}

}  // namespace hastu::signals
