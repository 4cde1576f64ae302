// Reading, writing and adding to the rows of a table that a list names, at a cost that follows the
// list.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/tensor.h"
#include "ops/batch.h"

namespace hastu::ops {

// Indices in the device's memory. They may repeat, and a negative one names no row.
struct RowList {
  const int32_t* indices = nullptr;
  int64_t count = 0;

  HASTU_HOST_DEVICE int64_t operator[](int64_t place) const { return indices[place]; }
};

// Matrices have one type, one width, which is a multiple of 8, and any row strides. `rows` has one
// for each of the list.

void copy_rows(const Device& device, const Tensor& from, const Tensor& to);
// rows[i] = table[list[i]], or zeros.
void gather_rows(const Device& device, const Tensor& table, RowList list, const Tensor& rows);
// table[list[i]] = rows[i], for a list without repeats.
void scatter_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table);
// table[list[i]] += rows[i], in dense F32. The CPU adds in the list's order, on any number of
// threads.
void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table);

// Lists the last rows of each sequence of a batch, or every `step`th of those, and copies what else
// is known of them. The lists marked * are copied if the batch has them.
struct SubsetListing {
  const int32_t *offsets, *subset_offsets;  // [sequences + 1]
  int sequences;
  int step;
  const int32_t *query_times, *key_times;  // *
  const int64_t* dropout_keys;             // *

  int32_t* rows;  // kNoItem past the subset's last offset
  int32_t *subset_query_times, *subset_key_times;
  int64_t* subset_dropout_keys;

  HASTU_HOST_DEVICE void operator()(int64_t place) const {
    int next = sequences;  // the first sequence that begins after the place
    for (int own = 0; next - own > 1;) {
      const int middle = (own + next) / 2;
      (subset_offsets[middle] <= place ? own : next) = middle;
    }
    const int32_t from_end = subset_offsets[next] - static_cast<int32_t>(place);
    const int32_t row = from_end > 0 ? offsets[next] - step * from_end : kNoItem;
    rows[place] = row;
    const auto copy = [&](const auto* from, auto* to) {
      if (from != nullptr) to[place] = row != kNoItem ? from[row] : 0;
    };
    copy(query_times, subset_query_times);
    copy(key_times, subset_key_times);
    copy(dropout_keys, subset_dropout_keys);
  }
};
void list_subset(const Device& device, const SubsetListing& listing, int64_t rows);

// Moves the item of each of a batch's rows to a list, and leaves its place there in the row's term.
struct ItemListing {
  Term* terms;
  int terms_per_row;
  int32_t* list;
  int32_t first_place;

  HASTU_HOST_DEVICE void operator()(int64_t row) const {
    Term& term = terms[row * terms_per_row];
    const auto place = static_cast<int32_t>(first_place + row);
    list[place] = term.feature == 0 ? term.row : kNoItem;
    if (list[place] != kNoItem) term.row = place;
  }
};
void list_items(const Device& device, const ItemListing& listing, int64_t rows);

namespace detail {

// to[places[i]] = from[sources[i]], where a null list is 0, 1, 2, ... Sizes are in bytes.
struct RowCopy {
  const std::byte* from;
  std::byte* to;
  const int32_t *sources, *places;
  int64_t from_stride, to_stride, row_bytes;

  // Null for no row.
  HASTU_HOST_DEVICE const std::byte* source(int64_t index) const {
    const int64_t row = sources != nullptr ? sources[index] : index;
    return row >= 0 ? from + row * from_stride : nullptr;
  }
  HASTU_HOST_DEVICE std::byte* place(int64_t index) const {
    const int64_t row = places != nullptr ? places[index] : index;
    return row >= 0 ? to + row * to_stride : nullptr;
  }
};

}  // namespace detail

namespace gpu {
void list_subset(const Device& device, const SubsetListing& listing, int64_t rows);
void list_items(const Device& device, const ItemListing& listing, int64_t rows);
void copy_rows(const Device& device, const detail::RowCopy& copy, int64_t rows);
void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table);
}  // namespace gpu

}  // namespace hastu::ops
