#include "ops/row_list.h"

#include <omp.h>

#include <cstring>

#include "core/build_switches.h"
#include "ops/checks.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

constexpr int64_t kLeastBytesForThreads = 1 << 16;

void copy_listed(const Device& device, const Tensor& from, const int32_t* sources, const Tensor& to,
                 const int32_t* places, int64_t count) {
  const int64_t width = round_up(from.size(1), 8);
  check_strided(device, "the rows to copy", from, from.dtype(),
                {sources ? from.size(0) : count, width});
  check_strided(device, "the copied rows", to, from.dtype(), {places ? to.size(0) : count, width});
  const auto bytes = static_cast<int64_t>(size_of(from.dtype()));
  const detail::RowCopy copy{.from = from.data<std::byte>(),
                             .to = to.data<std::byte>(),
                             .sources = sources,
                             .places = places,
                             .from_stride = from.stride(0) * bytes,
                             .to_stride = to.stride(0) * bytes,
                             .row_bytes = width * bytes};
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::copy_rows(device, copy, count);
  }
#pragma omp parallel for if (count * copy.row_bytes >= kLeastBytesForThreads)
  for (int64_t index = 0; index < count; ++index) {
    std::byte* const place = copy.place(index);
    if (place == nullptr) continue;
    if (const std::byte* source = copy.source(index)) {
      std::memcpy(place, source, copy.row_bytes);
    } else {
      std::memset(place, 0, copy.row_bytes);
    }
  }
}

}  // namespace

void copy_rows(const Device& device, const Tensor& from, const Tensor& to) {
  copy_listed(device, from, nullptr, to, nullptr, from.size(0));
}

void gather_rows(const Device& device, const Tensor& table, RowList list, const Tensor& rows) {
  if (list.count > 0) copy_listed(device, table, list.indices, rows, nullptr, list.count);
}

void scatter_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table) {
  if (list.count > 0) copy_listed(device, rows, nullptr, table, list.indices, list.count);
}

void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table) {
  const int64_t width = round_up(table.size(1), 8);
  check_dense(device, "the table", table, DType::kF32, {table.size(0), width});
  check_dense(device, "the listed rows", rows, DType::kF32, {list.count, width});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::scatter_add_rows(device, rows, list, table);
  }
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

void list_subset(const Device& device, const SubsetListing& listing, int64_t rows) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::list_subset(device, listing, rows);
  }
  for (int64_t place = 0; place < rows; ++place) listing(place);
}

void list_items(const Device& device, const ItemListing& listing, int64_t rows) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::list_items(device, listing, rows);
  }
  for (int64_t row = 0; row < rows; ++row) listing(row);
}

}  // namespace hastu::ops
