// The one list of a snapshot's fields, with the names that they are stored under.
#pragma once

#include <string_view>

#include "embedding/snapshot.h"

namespace hastu::embedding {

// Of a list of `length` values, in a snapshot of so many keys.
inline Shape stored_shape(std::string_view name, int64_t keys, int64_t length) {
  const bool matrix = length > 0 && (name == "rows" || name.ends_with("moments"));
  return matrix ? Shape{keys, length / keys} : Shape{length};
}

// These call visit(name, pointer to member).

template <class Visit>
void for_each_key_list(const Visit& visit) {
  visit("keys", &Snapshot::keys);
  visit("rows", &Snapshot::rows);
  visit("first_moments", &Snapshot::first_moments);
  visit("second_moments", &Snapshot::second_moments);
  visit("square_sums", &Snapshot::square_sums);
  visit("frequencies", &Snapshot::frequencies);
  visit("last_uses", &Snapshot::last_uses);
}

template <class Visit>
void for_each_counter_list(const Visit& visit) {
  visit("counter_keys", &Snapshot::counter_keys);
  visit("counter_frequencies", &Snapshot::counter_frequencies);
  visit("counter_last_uses", &Snapshot::counter_last_uses);
}

template <class Visit>
void for_each_total(const Visit& visit) {
  visit("batches", &Snapshot::batches);
  visit("steps", &Snapshot::steps);
  visit("inserted", &Snapshot::inserted);
  visit("evicted", &Snapshot::evicted);
  visit("overflowed", &Snapshot::overflowed);
}

}  // namespace hastu::embedding
