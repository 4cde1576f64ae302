// A run's log and a newer one, which may overlap, as one in which no event counts twice.
//
// With times, two events of a user are the same if their time and item are. Without them, they are
// if they lie in a stretch that both histories have: all of one of them, or three events or more
// that end the older and begin the newer.
#pragma once

#include <vector>

#include "store/stored_model.h"

namespace hastu::train {

struct MergedLog {
  data::Interactions log;
  std::vector<int64_t> learnt_events;  // by user: up to the last one that the model has learnt from
};

// `learnt` is by user of `older`, or empty for none. The IDs of `newer` begin with those of
// `older`, but for the users'. A column that either log lacks is left out.
MergedLog merge(const data::Interactions& older, std::span<const int64_t> learnt,
                const data::Interactions& newer);

// With the model's own log. An export has none, and so may have learnt from any event.
MergedLog carry_over(const store::StoredModel& earlier, data::Interactions newer);

// The same counts, for the users and events of a log that stays as it is. Its IDs are its own.
std::vector<int64_t> learnt_events_in(const store::StoredModel& stored,
                                      const data::Interactions& other);

}  // namespace hastu::train
