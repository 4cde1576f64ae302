// A run's log with the events that have been posted since.
#pragma once

#include <span>
#include <vector>

#include "model/vocabulary.h"
#include "state/change.h"
#include "train/evaluation/timeline.h"

namespace hastu::train {

struct PostedLog {
  data::Interactions log;     // its IDs are the run's, and then the new ones
  std::vector<Stamp> posted;  // in the order of their times
};

// A post has no labels, so each event gets the one that its action stands for in `log`, or else
// model::kUnknown. An action or a context that is missing is the value "".
PostedLog with_posts(data::Interactions log, std::span<const state::Post> posts);

// The rows of the run's table of items that `changes` set, as a server has them.
data::AttributeTable posted_rows(const model::Vocabulary& vocabulary,
                                 std::span<const state::ItemChange> changes);

}  // namespace hastu::train
