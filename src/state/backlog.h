// What a state holds that a run lacks. A server adds it to the run, and `hastu update` learns it.
#pragma once

#include <vector>

#include "data/log/interactions.h"
#include "state/erasures.h"
#include "state/store.h"

namespace hastu::state {

struct RunLog {
  const data::Interactions& log;  // only its users, items and times are read
  const data::IdMap& item_ids;
  Position absorbed;  // the run has the posts and the erasures up to here, if it is of this state
};

struct Backlog {
  Position end;  // of what was read; a run that learns the backlog has absorbed up to here

  Erasures erasures;              // of events in the run's log; apply them first
  std::vector<Post> posts;        // in order, less those erased, and the events that the log has
  std::vector<ItemChange> items;  // in order: all of them, since they are never retired

  // For Store::retire(), the posts' sequences: of those that the run has whole, and of all.
  std::vector<int64_t> learnt, read;
};

// Throws an InputError if the run has absorbed changes that the state lacks.
Backlog read_backlog(Store& store, const RunLog& run);

// Where the user's events end in `log`, for a new post.
LogEnd end_of_user(const data::Interactions& log, std::string_view user);

// For a post that came after the run was trained: drops the events that the log has too, with the
// same item and time, and that are not erased.
void drop_logged_events(Post& post, const RunLog& run, const Erasures& erasures);

}  // namespace hastu::state
