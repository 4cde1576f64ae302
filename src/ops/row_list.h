// Reading and adding to the rows of a table that a list names, at a cost that follows the list.
#pragma once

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

// Matrices are dense F32 of one width, a multiple of 8, and `rows` has one for each of the list.

// rows[i] = table[list[i]], or zeros.
void gather_rows(const Device& device, const Tensor& table, RowList list, const Tensor& rows);
// table[list[i]] += rows[i]. The CPU adds in the list's order, on any number of threads.
void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table);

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

namespace gpu {
void list_items(const Device& device, const ItemListing& listing, int64_t rows);
void gather_rows(const Device& device, const Tensor& table, RowList list, const Tensor& rows);
void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table);
}  // namespace gpu

}  // namespace hastu::ops
