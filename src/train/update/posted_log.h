// A run's log with the events that have been posted since.
#pragma once

#include <span>
#include <vector>

#include "state/change.h"
#include "train/evaluation/timeline.h"

namespace hastu::train {

struct PostedLog {
  data::Interactions log;     // its IDs are the run's, and then the new ones
  std::vector<Stamp> posted;  // in the order of their times
};

// A post has no labels, so each event gets the one that its action mostly has in `log`, or else 0.
// An action or a context that is missing is the value "".
PostedLog with_posts(data::Interactions log, std::span<const state::Post> posts);

}  // namespace hastu::train
