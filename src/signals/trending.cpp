#include "signals/trending.h"

#include <algorithm>
#include <cmath>

#include "core/portable.h"
#include "core/vectorized.h"
#include "signals/simd_log.h"

namespace hastu::signals {
namespace {

constexpr int64_t kFollowedEvents = 12;  // the latest ones of a history
constexpr int64_t kSeenEvents = 64;
constexpr float kHistoryDecay = 0.9F;
constexpr float kPriorTransitions = 10;  // to all items by their shares, beside the counted ones
constexpr float kOldest = 2 * kSpans.back();

// From one time to another, in shortest spans.
float spans_between(const Trends& trends, int64_t earlier, int64_t later) {
  const double seconds = static_cast<double>(later) - static_cast<double>(earlier);
  return static_cast<float>(std::max(seconds, 0.0) / static_cast<double>(trends.span()));
}

Transitions unscaled(Transitions sums, const BySpan& scales) {
  return {sums.next_lately / scales[1], sums.next / scales[2], sums.later / scales[3],
          sums.earlier / scales[3]};
}

// Those of a block, by lane.
struct TrendColumns {
  std::array<Lanes, kSpans.size()> events;
  Lanes openings, age, next_lately, next, later, earlier, before_last, of_history, of_visit, seen;
};

// What all of a user's items have in common.
struct Situation {
  BySpan events;  // of all items
  float openings;
  Transitions from_last;
  float last_share;  // of the user's last item
  float pause, earlier_pause, length;
  float history_weight, visit_weight;
};

InputBlock trend_inputs(const Situation& user, const TrendColumns& items) {
  InputBlock inputs;
#pragma omp simd simdlen(kLanes)
  for (int lane = 0; lane < kLanes; ++lane) {
    // Each span's share leans on the next one's, where it has few events.
    const float longest = (items.events[3][lane] + 0.1F) / (user.events[3] + 100);
    const float longer = (items.events[2][lane] + 50 * longest) / (user.events[2] + 50);
    const float share = (items.events[1][lane] + 50 * longer) / (user.events[1] + 50);
    const float shortest = (items.events[0][lane] + 50 * share) / (user.events[0] + 50);
    const float of_openings = (items.openings[lane] + 50 * share) / (user.openings + 50);
    const auto lift = [](float count, float of_all, float usual) {
      return simd_log((count / usual + kPriorTransitions) / (of_all + kPriorTransitions));
    };
    inputs[0][lane] = lift(items.next[lane], user.from_last.next, longer) / 2;
    inputs[kShareInput][lane] = simd_log(200 * share) / 2;
    inputs[kSeenInput][lane] = items.seen[lane];
    inputs[kPauseInput][lane] = user.pause;
    inputs[kEvidenceInput][lane] = simd_log(1 + items.events[1][lane]) / 2;
    inputs[5][lane] = simd_log(shortest / share);
    inputs[6][lane] = simd_log(share / longer);
    inputs[7][lane] = simd_log(longer / longest);
    inputs[8][lane] = simd_log(of_openings / share);
    inputs[9][lane] = lift(items.next_lately[lane], user.from_last.next_lately, share) / 2;
    inputs[10][lane] = lift(items.later[lane], user.from_last.later, longest) / 2;
    inputs[11][lane] = lift(items.earlier[lane], user.from_last.earlier, longest) / 2;
    inputs[12][lane] = simd_log(1 + items.next_lately[lane]) / 2;
    inputs[13][lane] = simd_log(1 + items.next[lane]) / 2;
    inputs[14][lane] = simd_log(0.3F + items.before_last[lane] / longest) / 2;
    inputs[15][lane] =
        simd_log((0.3F + items.of_history[lane] / longest) / (0.3F + user.history_weight));
    inputs[16][lane] =
        simd_log((0.3F + items.of_visit[lane] / longest) / (0.3F + user.visit_weight));
    inputs[17][lane] = simd_log(1 + items.age[lane]) / 2 - 1.5F;
    inputs[18][lane] = simd_log(1 + items.later[lane]) / 2;
    inputs[19][lane] = user.earlier_pause;
    inputs[20][lane] = user.length;
    inputs[21][lane] = user.last_share;
    inputs[22][lane] = simd_log(1 + user.from_last.next_lately) / 3;
    inputs[23][lane] = simd_log(1 + user.history_weight);
  }
  return inputs;
}

Situation situation_of(const Trends& trends, TimedEvents history) {
  const BySpan& scales = trends.scales();
  const auto pause = [&](int64_t earlier, int64_t later) {
    return std::log(0.1F + std::min(spans_between(trends, earlier, later), 4 * kOldest)) / 3;
  };
  const int64_t last = std::ssize(history.items) - 1;
  const Trends::Entry* entry = trends.find(history.items[last]);
  const ItemTrend of_last = entry != nullptr ? entry->trend : ItemTrend();
  Situation user{
      .openings = trends.all_items().openings / scales[1],
      .from_last = unscaled(of_last.to_all, scales),
      .pause = pause(history.times[last], trends.now()),
      .earlier_pause = pause(last > 0 ? history.times[last - 1] : INT64_MIN, history.times[last]),
      .length = std::log(static_cast<float>(std::min(last + 1, kSeenEvents))) / 2};
  std::ranges::transform(trends.all_items().events, scales, user.events.begin(), std::divides());
  user.last_share =
      std::log(200 * (of_last.events[1] / scales[1] + 0.1F) / (user.events[1] + 100)) / 2;
  return user;
}

}  // namespace

void TrendReader::add_transitions(const Trends& trends, TimedEvents history) {
  const BySpan& scales = trends.scales();
  const int64_t last = std::ssize(history.items) - 1;
  history_weight_ = visit_weight_ = 0;
  float weight = 1;
  for (int64_t event = last; event >= 0 && event > last - kFollowedEvents; --event) {
    weight *= kHistoryDecay;
    const Trends::Entry* entry = trends.find(history.items[event]);
    if (entry == nullptr) continue;
    const Transitions& all = entry->trend.to_all;
    const float share = 1 / (all.nearby() + kPriorTransitions * scales[3]);
    const float of_visit =
        std::exp(-std::min(spans_between(trends, history.times[event], trends.now()) / 10, 20.0F));
    history_weight_ += weight * all.nearby() * share;
    visit_weight_ += of_visit * all.nearby() * share;
    for (size_t index = 0; index < entry->followers.size(); ++index) {
      const Transitions& each = entry->transitions[index];
      Sums& sums = sums_[entry->followers[index]];
      const float near = each.nearby() * share;
      if (event == last) sums.from_last = unscaled(each, scales);
      if (event == last - 1) sums.before_last = near;
      sums.of_history += weight * near;
      sums.of_visit += of_visit * near;
    }
  }
}

void TrendReader::choose(const Trends& trends) {
  const std::span<const Sums> all = sums_.touched();
  chosen_.clear();
  strengths_.resize(all.size());
  for (int32_t place = 0; place < std::ssize(all); ++place) {
    const Sums& sums = all[place];
    strengths_[place] = sums.leads ? kNotWanted
                                   : sums.from_last.next_lately + sums.from_last.next / 4 +
                                         10 * (sums.of_visit + sums.of_history);
    if (sums.leads) chosen_.push_back({sums.item, place});
  }
  find_strongest(strengths_, kMostFollowers, places_);
  for (const int32_t place : places_) chosen_.push_back({all[place].item, place});
  sort_by_item(chosen_, trends.item_count(), scratch_);
}

Trending TrendReader::operator()(const Trends& trends, TimedEvents history) {
  sums_.clear(trends.item_count(), kMostTrendingItems + kFollowedEvents * Trends::kMostTransitions);
  for (size_t span = 0; span < kSpans.size(); ++span) {
    for (const int32_t item : trends.leaders(span)) sums_[item].leads = true;
  }
  add_transitions(trends, history);
  for (const int32_t item :
       history.items.last(std::min<size_t>(history.items.size(), kSeenEvents))) {
    if (Sums* sums = sums_.find(item)) sums->seen = item == history.items.back() ? 2 : 1;
  }
  choose(trends);

  Situation user = situation_of(trends, history);
  user.history_weight = history_weight_;
  user.visit_weight = visit_weight_;
  const BySpan& scales = trends.scales();
  Trending trending;
  trending.items.reserve(chosen_.size());
  trending.blocks.reserve(ceil_div<size_t>(chosen_.size(), kLanes));
  TrendColumns columns{};
  for (const auto [item, place] : chosen_) {
    const size_t lane = trending.items.size() % kLanes;
    const Sums& sums = sums_.touched()[place];
    const Trends::Entry* entry = trends.find(item);
    const ItemTrend& trend = entry != nullptr ? entry->trend : ItemTrend{.age = kOldest};
    for (size_t span = 0; span < kSpans.size(); ++span)
      columns.events[span][lane] = trend.events[span] / scales[span];
    columns.openings[lane] = trend.openings / scales[1];
    columns.age[lane] = std::clamp(trends.age_of(trend), 0.0F, kOldest);
    columns.next_lately[lane] = sums.from_last.next_lately;
    columns.next[lane] = sums.from_last.next;
    columns.later[lane] = sums.from_last.later;
    columns.earlier[lane] = sums.from_last.earlier;
    columns.before_last[lane] = sums.before_last;
    columns.of_history[lane] = sums.of_history;
    columns.of_visit[lane] = sums.of_visit;
    columns.seen[lane] = sums.seen;
    trending.items.push_back(item);
    if (lane == kLanes - 1 || trending.items.size() == chosen_.size())
      trending.blocks.push_back(vectorized([&] { return trend_inputs(user, columns); }));
  }
  return trending;
}

}  // namespace hastu::signals
