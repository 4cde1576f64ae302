// A log other than the one that a model was trained on. Its IDs are matched by their spelling.
#pragma once

#include <cstdint>

#include "data/log/interactions.h"
#include "data/log/read_options.h"
#include "train/split.h"

namespace hastu::train {

bool reads_actions(const model::ModelConfig& config);

// The `options` that gave `own`, for a log that may lack the columns which the model never reads.
data::ReadOptions without_unread_columns(data::ReadOptions options, const model::ModelConfig& model,
                                         const data::Interactions& own);

// Throws an InputError that names a column which the model of `own` reads, and `other` lacks.
void check_columns(const model::ModelConfig& model, const data::Interactions& own,
                   const data::Interactions& other);

// Gives `log` the items of `catalogue`, at the same indices, and after them its new ones.
void extend_catalogue(const data::IdMap& catalogue, data::Interactions& log);

// What a catalogue lacks of another log.
struct UnknownItems {
  int64_t items = 0;
  int64_t events = 0;
  int64_t users = 0;  // in retrieval: who have no test event that can be ranked without those
};

UnknownItems count_unknown(const data::IdMap& catalogue, const data::Interactions& log);

struct KnownPart {
  data::Interactions log;  // its item indices are the catalogue's, and it has no labels
  Parts parts;
};

// `log` and its `parts` without the events of unknown items, and the users who have no others.
KnownPart restrict_to(const data::IdMap& catalogue, const data::Interactions& log,
                      const Parts& parts);

}  // namespace hastu::train
