// An interaction log in memory: each user's events, oldest first, packed end to end.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/log/id_map.h"

namespace hastu::data {

// A column of categories.
struct Feature {
  std::string name;
  IdMap ids;
  std::vector<int32_t> values;  // indices into `ids`

  bool operator==(const Feature&) const = default;
};

struct Interactions {
  IdMap user_ids;  // both in order of first appearance in the log
  IdMap item_ids;
  // [users + 1]: user u owns the events [offsets[u], offsets[u + 1]), of which there is at least 1.
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> items;  // [events]: indices into item_ids, from 0
  std::vector<int64_t> times;  // [events]: Unix seconds; empty if the log has no times

  std::optional<Feature> actions;  // a value an event
  std::vector<Feature> details;    // further values an event, beside its action
  std::vector<Feature> contexts;   // a value a user
  // [events], or empty: with several tasks, bit n is the label of task n; with one, it is a class.
  std::vector<int32_t> labels;
  std::vector<std::string> tasks;  // their names

  int32_t user_count() const { return user_ids.size(); }
  int32_t item_count() const { return item_ids.size(); }
  int64_t event_count() const { return offsets.back(); }
  bool has_times() const { return !times.empty(); }

  int64_t length(int32_t user) const { return offsets[user + 1] - offsets[user]; }
  std::span<const int32_t> items_of(int32_t user) const {
    return std::span(items).subspan(offsets[user], length(user));
  }
  std::span<const int64_t> times_of(int32_t user) const {  // empty if the log has no times
    return has_times() ? std::span(times).subspan(offsets[user], length(user)) : std::span(times);
  }

  bool operator==(const Interactions&) const = default;
};

}  // namespace hastu::data
