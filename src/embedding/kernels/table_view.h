// A table as kernels see it: pointers into the device's memory.
#pragma once

#include "embedding/kernels/directory.h"
#include "embedding/kernels/row_store.h"

namespace hastu::embedding {

// What an update needs of its UpdateControl and its step number, worked out once.
struct StepFactors {
  bool skipped;
  float gradient_scale;
  float step_size;
  float deviation_scale;  // Adam's
};

struct TableState {
  int64_t batches;
  int64_t steps;
  int64_t frequency_bound;
  int64_t changed_since;  // a key whose last use is earlier is as it was at forget_changes()
  StepFactors factors;
};

// One column of a new row. `values` is the child, for its key, of the table's seed.
HASTU_HOST_DEVICE float initial_value(const RandomKey& values, int column, float bound) {
  return (2 * values.uniform(column) - 1) * bound;
}

struct TableView {
  Directory directory;
  Directory counters;  // unused if every key is admitted at once
  RowStore rows;
  TableState* state;

  int32_t admission_threshold;
  RandomKey initial_values;
  float initial_bound;
  float beta1, beta2, epsilon;
};

}  // namespace hastu::embedding
