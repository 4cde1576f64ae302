// A thread owns 16 bytes of one listed row.
#include "gpu/each.cuh"
#include "ops/lane_math.cuh"
#include "ops/row_list.h"

namespace hastu::ops::gpu {
namespace {

struct CopyPiece {
  detail::RowCopy copy;
  int64_t pieces;  // of a row

  __device__ void operator()(int64_t index) const {
    const auto* source = reinterpret_cast<const uint4*>(copy.source(index / pieces));
    auto* place = reinterpret_cast<uint4*>(copy.place(index / pieces));
    const int64_t piece = index % pieces;
    if (place != nullptr) place[piece] = source != nullptr ? source[piece] : uint4{};
  }
};

struct AddPiece {
  float4* table;
  RowList list;
  const float4* rows;
  int64_t pieces;  // of a row

  __device__ void operator()(int64_t index) const {
    const int64_t row = list[index / pieces];
    if (row >= 0) atomic_add(&table[row * pieces + index % pieces].x, 1, rows[index]);
  }
};

}  // namespace

void copy_rows(const Device& device, const detail::RowCopy& copy, int64_t rows) {
  const int64_t pieces = copy.row_bytes / static_cast<int64_t>(sizeof(uint4));
  launch_each(device, "the copying of rows", rows * pieces, CopyPiece{copy, pieces});
}

void scatter_add_rows(const Device& device, const Tensor& rows, RowList list, const Tensor& table) {
  launch_each(device, "the scattering of rows", rows.elements() / 4,
              AddPiece{table.data<float4>(), list, rows.data<float4>(), rows.size(1) / 4});
}

void list_subset(const Device& device, const SubsetListing& listing, int64_t rows) {
  launch_each(device, "the listing of a subset", rows, listing);
}

void list_items(const Device& device, const ItemListing& listing, int64_t rows) {
  launch_each(device, "the listing of items", rows, listing);
}

}  // namespace hastu::ops::gpu
