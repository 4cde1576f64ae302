// A log's latest events in the order of their times, as a server would have been posted them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "infer/predictions.h"
#include "signals/trending.h"
#include "train/split.h"

namespace hastu::train {

// An event, by its index in the log. Stamps sort by time.
struct Stamp {
  int64_t time;
  int64_t event;
  int32_t user;

  auto operator<=>(const Stamp&) const = default;
};

// The trends remember about so many events.
inline constexpr int64_t kEventsOfTrends = 100'000;

// About `count` of the training events of `parts`. A few stray ones from far beyond the rest get
// the time at which those end. The log has times.
std::vector<Stamp> timeline_of(const data::Interactions& log, const Parts& parts, int64_t count);

// The shortest span of a log's trends: the seconds in which it lately had some hundred events.
int64_t span_of(const data::Interactions& log);

// As they are after the training events of `parts`.
signals::Trends count_trends(const data::Interactions& log, const Parts& parts, int64_t span);

// A prediction for each of `events` that has a history and is a target, or with baskets begins one
// that holds a target. Of more than `most`, an even sample is taken.
infer::Predictions predictions_at(const data::Interactions& log, const Config& config,
                                  std::span<const Stamp> events, int64_t most);

// For each prediction, what `trends` say once they have counted the events of `timeline` whose
// times are before its targets', and no others.
std::vector<signals::Trending> read_trends(signals::Trends trends, std::span<const Stamp> timeline,
                                           const infer::Predictions& predictions);

}  // namespace hastu::train
