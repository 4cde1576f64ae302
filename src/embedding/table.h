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
#include <vector>

#include "core/memory.h"
#include "embedding/config.h"
#include "embedding/snapshot.h"
#include "ops/optim/update_control.h"

namespace hastu::embedding {

struct Batch;
struct Storage;

// Evaluation changes nothing in the table, and reads an unknown key as zeros.
enum class Access { kTraining, kEvaluation };

struct Keys {
  Tensor values;                   // I64 [count or more], in the device's memory
  const int32_t* count = nullptr;  // there too; null if all of `values` count

  // For keys that were de-duplicated elsewhere: how many occurrences each stands for, in the
  // device's memory, and a bound on their sum.
  const int32_t* repeats = nullptr;
  int64_t most_occurrences = 0;
};

// What find() makes of one batch of keys, and the memory for doing so. Copies share both.
class Found {
 public:
  Found(Arena& arena, const TableConfig& config, int64_t most_keys);
  // On the caller's memory: bytes() of it, aligned to 256 on a GPU, with any contents.
  Found(const Device& device, void* memory, const TableConfig& config, int64_t most_keys);
  static size_t bytes(const Device& device, const TableConfig& config, int64_t most_keys);

  // Distinct keys are numbered from 0 in the order of their first occurrence.
  const int32_t* numbers() const;         // [keys]: the number of each key
  const int32_t* distinct_count() const;  // [1]
  const int64_t* distinct_keys() const;   // these two by number
  const int32_t* occurrences() const;

 private:
  friend class Table;
  std::shared_ptr<Batch> batch_;
};

// Totals since the table was made.
struct Counts {
  int64_t size = 0;  // the keys that have a row now
  int64_t inserted = 0;
  int64_t evicted = 0;
  int64_t overflowed = 0;  // new keys that got no row, because their batch alone filled the table
};

struct Changes {
  Snapshot changed;                         // the keys and counters that may have changed
  std::vector<int64_t> keys, counter_keys;  // all that there are now, ascending
};

class Table {
 public:
  // Throws InputError for an impossible config, and OutOfMemory.
  Table(const Device& device, const TableConfig& config);
  // With so many rows in the device's own memory. The CPU then has two tiers as well, for tests.
  Table(const Device& device, const TableConfig& config, int64_t device_rows);
  Table(Table&&) noexcept;
  Table& operator=(Table&&) noexcept;
  ~Table();

  const TableConfig& config() const;
  // Queues later work on another stream of the same GPU. The caller orders the two streams.
  void use_stream_of(const Device& device);

  void find(const Keys& keys, Access access, Found& found);

  // F32 [distinct keys or more, width or more], with any row stride. Row n is that of distinct key
  // number n. Later rows and columns are neither read nor written.
  //
  // Read before the next find() for training. An update may come later, and then leaves out the
  // keys that have been evicted.
  void read_distinct(const Found& found, const Tensor& rows) const;
  void update_distinct(const Found& found, const Tensor& gradients,
                       const ops::UpdateControl* control);

  // The same with a row for each occurrence, of keys that had no `count`.
  void read(const Found& found, const Tensor& rows) const;
  void update(const Found& found, const Tensor& gradients, const ops::UpdateControl* control);

  // Starts moving the rows of the next batch's keys from host memory, beside the work that is
  // queued after this call. They are used from the next call on, so call it for batch n + 1 just
  // before the work on batch n. It changes no result. A graph cannot capture it.
  void prefetch(const Keys& keys);

  // These wait for the device. The table that takes a snapshot may have a larger capacity than the
  // one that made it, or Optimizer::kSgd, which needs none of the optimiser's state.
  Counts counts() const;
  Snapshot export_snapshot() const;
  void import_snapshot(const Snapshot& snapshot);
  Changes export_changes() const;  // since forget_changes(); after an import, everything
  void forget_changes();
  int64_t count_in_host_memory(const std::vector<int64_t>& keys) const;

 private:
  std::unique_ptr<Storage> storage_;
};

}  // namespace hastu::embedding
