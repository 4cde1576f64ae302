// Which events of a log are trained on, and which are held out.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/event_types.h"
#include "data/log/interactions.h"

namespace hastu::data {

enum class SplitKind {
  kLeaveLastOut,  // each user's last event, or last few: see SplitRule
  kByTime,        // the events from a time on
  kByRatio,       // the last fraction of each user's events
  kByUsers,       // all events of the last fraction of the users
};

// What is held out for testing. Validation holds out, in the same way, what comes just before.
struct SplitConfig {
  SplitKind kind = SplitKind::kLeaveLastOut;
  bool validation = false;
  double test_fraction = 0.2;  // both are of the whole, and together below 1
  double validation_fraction = 0.1;
  // The Unix seconds at which the parts start under kByTime. Unset, the fractions decide.
  std::optional<int64_t> test_from;
  std::optional<int64_t> validation_from;
};

struct SplitRule {
  SplitConfig config;
  int candidates = 0;  // the last events of a user that are held out together, if more than one
  // When last events are left out, a user with one event is in the training part: it fills no
  // window, but counts towards its item's popularity.
  bool counts_short_users = false;

  bool baskets = false;  // no part begins within one
  // Of a short history, a part holds out a quarter instead of all the candidates.
  bool spares_short_users = false;
  EventTypes types;  // last events and fractions count the targets alone

  int64_t last_events(int64_t length) const;  // that are held out together, of so long a history
  int64_t fewest_events() const;              // that a user needs to be kept
};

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
  int64_t learnt_events = 0;  // that are not tested after all, since a model has learnt from them
};

// Throws InputError for a split by time of a log without times.
Parts parts_of(const Interactions& log, const SplitRule& rule);

}  // namespace hastu::data
