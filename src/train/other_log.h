// A log other than the one that a model was trained on. Its IDs are matched by their spelling.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "data/log/interactions.h"
#include "data/log/read_options.h"
#include "store/stored_model.h"
#include "train/split.h"

namespace hastu::train {

// The options that gave a model's own log, for one that may lack the columns which it never reads.
data::ReadOptions without_unread_columns(const store::StoredModel& stored);

// Throws an InputError that names a column which the model of `own` reads, and `other` lacks.
void check_columns(const model::ModelConfig& model, const model::Vocabulary& own,
                   const data::Interactions& other);

// What a catalogue lacks of another log.
struct UnknownItems {
  int64_t items = 0;
  int64_t events = 0;
  int64_t users = 0;  // in retrieval: who have no test event that can be ranked without those
};

UnknownItems count_unknown(const data::IdMap& catalogue, const data::Interactions& log);

// These copy part of a log, without its labels: start from empty_like(from), and for each user call
// copy_event() once or more, and then end_user(), which gives them the contexts of `user`.
data::Interactions empty_like(const data::Interactions& from);
void copy_event(const data::Interactions& from, int64_t event, data::Interactions& to);
void end_user(const data::Interactions& from, int32_t user, std::string_view id,
              data::Interactions& to);

struct KnownPart {
  data::Interactions log;  // with the vocabulary's IDs, and no labels
  Parts parts;
  // Of held-out events that begin a basket: how many unknown items it had beside its known ones.
  std::map<int64_t, int32_t> unknown_of_baskets;
};

// `log` and its `parts` without the events of unknown items, and the users who have no others.
KnownPart restrict_to(const model::Vocabulary& vocabulary, const data::Interactions& log,
                      const Parts& parts);

}  // namespace hastu::train
