// Table::read() and read_distinct().
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/quad.h"
#include "embedding/kernels/row_store.h"

namespace hastu::embedding {

// An item is several rows, so that a lane has enough loads in flight.
inline constexpr int kRowsReadTogether = 4;

template <bool kWhole>
struct ReadRows {
  RowStore rows;
  Batch batch;
  bool by_occurrence;
  int32_t most_rows;
  Matrix out;

  HASTU_HOST_DEVICE int32_t row_count() const {
    return by_occurrence ? most_rows : lesser(batch.state->distinct, most_rows);
  }
  HASTU_HOST_DEVICE int32_t items() const { return ceil_div(row_count(), kRowsReadTogether); }

  template <class Lanes>
  HASTU_HOST_DEVICE void operator()(int32_t item, Lanes lanes) const {
    const int32_t first = item * kRowsReadTogether;
    const int32_t last = row_count() - 1;
    int32_t slots[kRowsReadTogether];
    for (int row = 0; row < kRowsReadTogether; ++row) slots[row] = lesser(first + row, last);
    if (by_occurrence) {
      for (int32_t& slot : slots) slot = batch.numbers[slot];
    }
    for (int32_t& slot : slots) slot = batch.slots[slot];
    const float* records[kRowsReadTogether];
    for (int row = 0; row < kRowsReadTogether; ++row) {
      records[row] = slots[row] == kNone ? nullptr : rows.record(slots[row]);
    }

    const Quads<kWhole> quads{rows.width};
    lanes.for_each(quads.count(), [&](int quad) {
      Quad values[kRowsReadTogether] = {};
      for (int row = 0; row < kRowsReadTogether; ++row) {
        if (records[row] != nullptr) values[row] = quads.load(records[row], quad);
      }
      for (int row = 0; row < kRowsReadTogether; ++row) {
        if (first + row <= last) quads.store(out.row(first + row), quad, values[row]);
      }
    });
  }
};

}  // namespace hastu::embedding
