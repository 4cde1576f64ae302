// Which events of a log are trained on and which are held out, and the windows that read them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/log/interactions.h"
#include "model/events.h"
#include "train/config.h"

namespace hastu::train {

// The events [begin, end) of a log.
struct EventRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// Of one user's events, in order of time. Only `train` may reach training or a baseline.
struct UserParts {
  EventRange train, validation, test;
};

struct Parts {
  std::vector<UserParts> users;
  std::optional<int64_t> validation_from, test_from;  // Unix seconds, of a split by time
};

// Throws InputError for a split by time of a log without times.
Parts parts_of(const data::Interactions& log, const Config& config);

// Windows that predict each held-out event once, and no other. A first event has nothing before it,
// and is predicted only in ranking without candidates.
struct HeldOut {
  std::vector<model::Window> windows;
  int64_t users = 0;
  int64_t events = 0;      // that are predicted
  bool cut_short = false;  // by Config::max_eval_windows()
};

struct Split {
  Parts parts;
  std::vector<model::Window> train;  // one a user at most, unless train_on_older_events
  HeldOut validation, test;
  int64_t trained_users = 0;
  int64_t dropped_users = 0;  // who are too short to have any window
};

Split split_of(const data::Interactions& log, const Config& config, Parts parts);
inline Split split_of(const data::Interactions& log, const Config& config) {
  return split_of(log, config, parts_of(log, config));
}

// The events whose items, or labels, a window predicts.
inline EventRange retrieved_by(const model::Window& window) {
  return {window.first + window.unscored + 1, window.first + window.length + 1};
}
inline EventRange ranked_by(const model::Window& window) {
  return {window.first + window.unscored, window.first + window.length + window.candidates};
}

// The events that a user needs to be kept.
int64_t fewest_events(const Config& config);

}  // namespace hastu::train
