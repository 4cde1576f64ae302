// All that a model needs to know of the log that it was trained on: the IDs that its features'
// values index, and a few facts. It holds no events.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/log/interactions.h"
#include "model/lexicon.h"
#include "model/schema.h"

namespace hastu::model {

// The context whose values are the users' own IDs, and which has their attributes.
inline constexpr const char* kUserContext = "user";

// The index of an ID that the vocabulary lacks. Its embedding is zeros.
inline constexpr int32_t kUnknown = ops::kNoItem;

struct Column {
  std::string name;
  Scope scope;
  data::IdMap ids;
  std::shared_ptr<const Attributes> attributes;  // of the items or of the users, or null
};

struct Vocabulary {
  std::vector<Column> columns;  // the items, any actions and details, and the contexts

  std::vector<std::string> tasks;  // the columns of labels
  int32_t highest_label = -1;      // -1 without labels
  bool has_times = false;
  bool has_baskets = false;
  int64_t usual_gap = 0;  // the median seconds between a user's consecutive events, or baskets

  const data::IdMap& items() const { return columns.front().ids; }
  // Each is null if the model was given no such table.
  const Attributes* item_attributes() const { return columns.front().attributes.get(); }
  const Attributes* user_attributes() const;
  const data::IdMap& ids_of(const Feature& feature) const;  // throws InputError if it has none
};

Vocabulary vocabulary_of(const data::Interactions& log, bool baskets = false);

// Gives a column the table of `earlier`, which may be null, with the rows of `newer` over it.
void attach_attributes(Column& column, const Attributes* earlier,
                       const data::AttributeTable& newer);

// A feature's column in a log: a value an event, or a value a user.
struct LogColumn {
  const data::IdMap& ids;
  std::span<const int32_t> values;
};
LogColumn column_of(const data::Interactions& log, const Feature& feature);  // throws InputError

// Gives another log the vocabulary's IDs, in each column that both have, and renumbers its values.
// An ID that the vocabulary lacks becomes kUnknown, or is added after the others.
enum class NewIds { kUnknown, kAdded };
void reindex(const Vocabulary& vocabulary, NewIds new_ids, data::Interactions& log);

// The keys by which a dynamic table knows IDs: first that of kUnknown, and then each one's.
std::vector<int64_t> table_keys(const data::IdMap& ids);

}  // namespace hastu::model
