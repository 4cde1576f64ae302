// What a model reads: a list of features. Each has a scope, a storage and a way to combine with the
// others, and nothing else about the model depends on those.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "embedding/config.h"
#include "ops/batch.h"

namespace hastu::model {

using ops::Scope;

enum class Storage {
  kDense,    // a row of a parameter for each value of the vocabulary
  kDynamic,  // a row of a hash table for each key that it has admitted
};

enum class Combine {
  kToken,  // the value is a token of its own
  kSum,    // it is added to the token of its event's item; a detail, to that of its action
};

struct Attributes;

struct DynamicTable {
  std::string name;               // features of the user that give the same name share the table
  embedding::TableConfig config;  // the model sets `width` and `seed`
  bool holds_every_key = false;   // that can come; then so do its shards

  bool keeps_all_keys() const { return holds_every_key && config.admission_threshold <= 1; }
};

struct Feature {
  std::string name;  // of its column, in the vocabulary and in logs
  Scope scope = Scope::kItem;
  Storage storage = Storage::kDense;
  Combine combine = Combine::kToken;
  int32_t values = 0;  // that the vocabulary has
  DynamicTable table;  // under Storage::kDynamic
  // Of a dense feature, or null. An item's are added to its own row, and a user has no other.
  std::shared_ptr<const Attributes> attributes;
  int32_t new_values = 0;  // the last of `values`, which came after training

  int32_t trained_values() const { return values - new_values; }
  void grow_to(int32_t all) { new_values += all - std::exchange(values, all); }
  bool is_dynamic() const { return storage == Storage::kDynamic; }
};

// A sequence has a token for each feature of the user, which is a context. Then each event has its
// item's token, and one for each feature of the event that is not summed into that.
struct Schema {
  std::vector<Feature> features;  // the item's ID first

  // The widths of the dynamic tables, if MLPs project their rows to the model's; or both 0.
  int item_width = 0;  // of the events' tables too
  int context_width = 0;

  const Feature& item() const { return features.front(); }
  bool has(Scope scope) const;
  bool has(Storage storage) const;
  bool sums() const;  // an action into its item's token

  int context_tokens() const;
  int tokens_per_event() const;
  int terms_per_token() const;
};

// Throws InputError for a schema that no model can read.
void check(const Schema& schema);

}  // namespace hastu::model
