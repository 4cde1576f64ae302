// What is happening now: how often each item has been taken lately, and what was taken after it.
// Every event moves these counts, and they fade by the events' own clock.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "signals/event_clock.h"

namespace hastu::signals {

// An event counts 1 / e after a span. These are multiples of the shortest.
inline constexpr std::array kSpans{1.0, 5.0, 25.0, 125.0};
using BySpan = std::array<float, kSpans.size()>;

// A user's events, oldest first.
struct TimedEvents {
  std::span<const int32_t> items;
  std::span<const int64_t> times;
};

// From one item to another, or to all others.
struct Transitions {
  float next_lately = 0;  // it was the very next event; over the second span
  float next = 0;         // the same over the third
  float later = 0;        // it was among the next few, by 1 / their distance; over the fourth
  float earlier = 0;      // or among the few before

  float nearby() const { return later + earlier / 2; }
  bool operator==(const Transitions&) const = default;
};

struct ItemTrend {
  int32_t item = 0;
  BySpan events{};
  float openings = 0;  // the events that began a user's visit; over the second span
  float age = 0;       // in shortest spans, at the last rescaling
  Transitions to_all;

  bool operator==(const ItemTrend&) const = default;
};

// All counts are kept multiplied by a scale that grows with time, so that fading costs nothing and
// changes no order. Divide them by scales().
class Trends {
 public:
  static constexpr size_t kLeaders = 32;           // of each span
  static constexpr size_t kMostTransitions = 128;  // from one item

  struct Entry {
    ItemTrend trend;
    std::vector<int32_t> followers;
    std::vector<Transitions> transitions;  // to each of those

    bool operator==(const Entry&) const = default;
  };

  // `span` is the shortest, in seconds. `entries` are those of an earlier rescaled(), at `now`.
  Trends(int64_t span, int64_t now, std::vector<Entry> entries = {});

  // Counts the last of a user's events, as of `latest` if its time is later. One that is ahead of
  // the clock counts as of now.
  void add(uint64_t user, TimedEvents history, int64_t latest = INT64_MAX);
  Trends rescaled() const;  // the same counts with scales of 1, as they are stored

  int64_t span() const { return span_; }
  int64_t now() const { return clock_.now(); }
  const BySpan& scales() const { return scales_; }
  float age_of(const ItemTrend& trend) const { return trend.age + static_cast<float>(elapsed_); }

  const ItemTrend& all_items() const { return all_; }  // its events and its openings
  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* find(int32_t item) const;                // null unless it has been taken lately
  size_t item_count() const { return places_.size(); }  // above every item that it has
  // The items with the most events, in no order.
  std::span<const int32_t> leaders(size_t span) const { return leaders_[span].items; }

  bool operator==(const Trends&) const = default;

 private:
  struct Leaders {
    std::vector<int32_t> items;
    float least = 0;  // no more than the weakest one's events, once there are kLeaders

    bool operator==(const Leaders&) const = default;
  };

  Entry& entry_of(int32_t item);
  void promote(const ItemTrend& trend);
  void add_transitions(int32_t from, int32_t to, Transitions weights);
  void rescale();
  void index_entries();

  int64_t span_;
  EventClock clock_;
  double elapsed_ = 0;  // shortest spans, since the last rescaling
  BySpan scales_{1, 1, 1, 1};
  ItemTrend all_;
  std::vector<Entry> entries_;
  std::vector<int32_t> places_;  // by item: in entries_ from 1, or 0
  std::array<Leaders, kSpans.size()> leaders_;
};

}  // namespace hastu::signals
