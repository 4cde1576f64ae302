// Table::read() and read_distinct().
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/row_store.h"
#include "embedding/kernels/vec4.h"

namespace hastu::embedding {

// An item is several rows, so that a lane has enough loads in flight.
inline constexpr int kRowsReadTogether = 4;

template <bool kAligned>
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

  template <class Warp>
  HASTU_HOST_DEVICE void operator()(int32_t item, Warp warp) const {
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

    const RowAccess<kAligned> access{rows.width};
    warp.for_each(access.count(), [&](int vec) {
      Vec4 values[kRowsReadTogether] = {};
      for (int row = 0; row < kRowsReadTogether; ++row) {
        if (records[row] != nullptr) values[row] = access.load(records[row], vec);
      }
      for (int row = 0; row < kRowsReadTogether; ++row) {
        if (first + row <= last) access.store(out.row(first + row), vec, values[row]);
      }
    });
  }
};

}  // namespace hastu::embedding
