// The difference between two snapshots of a table.
#pragma once

#include "embedding/snapshot.h"

namespace hastu::embedding {

struct Delta {
  Snapshot changed;  // new entries, entries that replace older ones, and the later totals
  std::vector<int64_t> removed_keys, removed_counter_keys;  // ascending
};

// Both snapshots must be valid. Throws an InputError if their entries are not of one shape.
Snapshot applied(const Snapshot& base, const Delta& delta);

}  // namespace hastu::embedding
