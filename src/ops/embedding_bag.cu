// A thread owns a few columns of one row.
#include "gpu/each.cuh"
#include "ops/embedding_bag.h"
#include "ops/lane_math.cuh"

namespace hastu::ops::gpu {
namespace {

struct SumBags {
  BaggedItems items;
  AnyFloats table;
  const float* own;
  float* out;
  int64_t width;

  __device__ void operator()(int64_t lane) const {
    const int64_t row = lane * kLaneColumns / width;
    const int64_t column = lane * kLaneColumns - row * width;
    const int64_t item = items.item_of(row);
    LaneValues sums{};
    if (item >= 0) {
      const int64_t end = items.bags.offsets[item + 1];
      if (!items.dropout.drops(item)) sums = load_values(own + item * width + column);
#pragma unroll 4
      for (int64_t index = items.bags.offsets[item]; index < end; ++index) {
        const BagEntry entry = items.bags.entries[index];
        const LaneValues values = table.load(entry.row * width + column);
#pragma unroll
        for (int each = 0; each < kLaneColumns; ++each) sums[each] += entry.weight * values[each];
      }
    }
    store_values(out + lane * kLaneColumns, sums);
  }
};

// Four columns a thread, so that a warp's atomic additions fill whole sectors.
struct SpreadToBags {
  BaggedItems items;
  float4* gradient;
  float* table_gradient;
  int64_t width;

  __device__ void operator()(int64_t lane) const {
    const int64_t row = lane * 4 / width;
    const int64_t column = lane * 4 - row * width;
    const int64_t item = items.item_of(row);
    if (item < 0) return;
    const float4 values = gradient[lane];
    const int64_t end = items.bags.offsets[item + 1];
    for (int64_t index = items.bags.offsets[item]; index < end; ++index) {
      const BagEntry entry = items.bags.entries[index];
      atomic_add(table_gradient + entry.row * width + column, entry.weight, values);
    }
    if (items.dropout.drops(item)) gradient[lane] = {};
  }
};

}  // namespace

void sum_bags(const Device& device, const BaggedItems& items, const Tensor& table,
              const Tensor& own, const Tensor& out) {
  launch_each(device, "the embedding bags", out.elements() / kLaneColumns,
              SumBags{items, AnyFloats(table), own.data<float>(), out.data<float>(), out.size(1)});
}

void sum_bags_backward(const Device& device, const BaggedItems& items, const Tensor& gradient,
                       const Tensor& table_gradient) {
  launch_each(
      device, "the embedding bags' backward pass", gradient.elements() / 4,
      SpreadToBags{items, gradient.data<float4>(), table_gradient.data<float>(), gradient.size(1)});
}

}  // namespace hastu::ops::gpu
