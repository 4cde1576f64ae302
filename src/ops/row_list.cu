// A thread owns four columns of one listed row.
#include "gpu/each.cuh"
#include "ops/lane_math.cuh"
#include "ops/row_list.h"

namespace hastu::ops::gpu {
namespace {

template <bool kGathers>
struct MoveListedRows {
  float4* table;
  RowList list;
  float4* rows;
  int64_t pieces;  // of a row

  __device__ void operator()(int64_t index) const {
    const int64_t row = list[index / pieces];
    float4* in_table = table + row * pieces + index % pieces;
    if constexpr (kGathers) {
      rows[index] = row >= 0 ? *in_table : float4{};
    } else if (row >= 0) {
      atomic_add(&in_table->x, 1, rows[index]);
    }
  }
};

}  // namespace

void gather_rows(const Device& device, const Tensor& table, RowList list, const Tensor& rows) {
  launch_each(
      device, "the gathering of rows", rows.elements() / 4,
      MoveListedRows<true>{table.data<float4>(), list, rows.data<float4>(), rows.size(1) / 4});
}

void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table) {
  launch_each(
      device, "the scattering of rows", rows.elements() / 4,
      MoveListedRows<false>{table.data<float4>(), list, rows.data<float4>(), rows.size(1) / 4});
}

void list_items(const Device& device, const ItemListing& listing, int64_t rows) {
  launch_each(device, "the listing of items", rows, listing);
}

}  // namespace hastu::ops::gpu
