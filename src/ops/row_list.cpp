#include "ops/row_list.h"

#include <omp.h>

#include <algorithm>

#include "core/build_switches.h"
#include "ops/checks.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

void check_listed(const Device& device, const Tensor& table, RowList list, const Tensor& rows) {
  const int64_t width = round_up(table.size(1), 8);
  check_dense(device, "the table", table, DType::kF32, {table.size(0), width});
  check_dense(device, "the listed rows", rows, DType::kF32, {list.count, width});
}

}  // namespace

void gather_rows(const Device& device, const Tensor& table, RowList list, const Tensor& rows) {
  check_listed(device, table, list, rows);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::gather_rows(device, table, list, rows);
  }
  const int64_t width = table.size(1);
#pragma omp parallel for
  for (int64_t place = 0; place < list.count; ++place) {
    float* to = rows.data<float>() + place * width;
    if (list[place] < 0) {
      std::fill_n(to, width, 0.0F);
    } else {
      std::copy_n(table.data<float>() + list[place] * width, width, to);
    }
  }
}

void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table) {
  check_listed(device, table, list, rows);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::scatter_add_rows(device, rows, list, table);
  }
  const int64_t width = table.size(1);
#pragma omp parallel
  {
    const int threads = omp_get_num_threads(), thread = omp_get_thread_num();
    for (int64_t place = 0; place < list.count; ++place) {
      if (list[place] < 0 || list[place] % threads != thread) continue;
      add_multiple(table.data<float>() + list[place] * width, 1, rows.data<float>() + place * width,
                   width);
    }
  }
}

void list_items(const Device& device, const ItemListing& listing, int64_t rows) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::list_items(device, listing, rows);
  }
  for (int64_t row = 0; row < rows; ++row) listing(row);
}

}  // namespace hastu::ops
