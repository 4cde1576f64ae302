// A dynamic embedding table: a hash table from any 64-bit key to a row, with its optimiser.
//
//   table.find(keys, Access::kTraining, found);   // de-duplicates, admits, evicts
//   table.read_distinct(found, rows);
//   table.update_distinct(found, gradients, control);
//
// These allocate nothing and do not wait for the device, and a graph can capture them.
#pragma once

#include <cstdint>
#include <memory>

#include "core/memory.h"
#include "embedding/config.h"
#include "embedding/snapshot.h"
#include "ops/update_control.h"

namespace hastu::embedding {

// Evaluation changes nothing in the table, and reads an unknown key as zeros.
enum class Access { kTraining, kEvaluation };

struct Keys {
  Tensor values;                   // I64 [count or more], in the device's memory
  const int32_t* count = nullptr;  // there too; null if all of `values` count
};

// What find() makes of one batch of keys, and the memory for doing so.
class Found {
 public:
  Found(Arena& arena, const TableConfig& config, int64_t most_keys);

  // Distinct keys are numbered from 0 in the order of their first occurrence.
  const int32_t* numbers() const;         // [keys]: the number of each key
  const int32_t* distinct_count() const;  // [1]
};

// Totals since the table was made.
struct Counts {
  int64_t size = 0;  // the keys that have a row now
  int64_t inserted = 0;
  int64_t evicted = 0;
  int64_t overflowed = 0;  // new keys that got no row, because their batch alone filled the table
};

class Table {
 public:
  // Throws InputError for an impossible config, and OutOfMemory.
  Table(const Device& device, const TableConfig& config);

  const TableConfig& config() const;

  void find(const Keys& keys, Access access, Found& found);

  // F32 [distinct keys or more, width or more], with any row stride. Row n is that of distinct key
  // number n. Later rows and columns are neither read nor written.
  void read_distinct(const Found& found, const Tensor& rows) const;
  void update_distinct(const Found& found, const Tensor& gradients,
                       const ops::UpdateControl* control);

  // Starts moving the rows of the next batch's keys from host memory, beside the work that is
  // queued after this call. It changes no result. A graph cannot capture it.
  void prefetch(const Keys& keys);

  // These wait for the device. The table that takes a snapshot may have a larger capacity than the
  // one that made it, or Optimizer::kSgd, which needs none of the optimiser's state.
  Counts counts() const;
  Snapshot export_snapshot() const;
  void import_snapshot(const Snapshot& snapshot);
};

}  // namespace hastu::embedding
