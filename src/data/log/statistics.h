// A summary of a log.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/log/interactions.h"

namespace hastu::data {

struct Statistics {
  int64_t shortest_history = 0;
  int64_t median_history = 0;  // the upper of the middle two
  int64_t longest_history = 0;
  int64_t repeated_events = 0;   // of an item that the same user had before
  int64_t duplicate_events = 0;  // those of them that are in the same second too
  std::optional<int64_t> first_time, last_time;

  // A missing value is empty, or a placeholder such as NULL.
  int64_t missing_actions = 0;
  std::vector<int64_t> missing_contexts;  // users, for each context
  std::vector<int64_t> positives;         // events whose label is not 0, for each task
  int32_t largest_label = 0;
};

Statistics summarise(const Interactions& log);

}  // namespace hastu::data
