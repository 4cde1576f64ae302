// Weighted sums of a table's rows, which give items their features:
//
//   out[i] = own[item], unless its ID is dropped, + the sum of weight * table[row] over its bag
//
// Matrices are dense and have one width, a multiple of 8.
#pragma once

#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/random.h"
#include "core/tensor.h"

namespace hastu::ops {

struct alignas(8) BagEntry {
  int32_t row;
  float weight;
};

// Bag n has the entries [offsets[n], offsets[n + 1]).
struct Bags {
  const int64_t* offsets = nullptr;
  const BagEntry* entries = nullptr;
};

// Which items go without their own rows in a step, as a new item has to. By default none do.
struct IdDropout {
  float rate = 0;
  RandomKey key;
  const int64_t* step = nullptr;    // read on the device, so that a graph draws anew each time
  const uint8_t* is_new = nullptr;  // by item: these always do
  int32_t first_item = 0;           // of a shard, from which items are counted

  HASTU_HOST_DEVICE bool drops(int64_t item) const {
    if (is_new != nullptr && is_new[item] != 0) return true;
    return rate > 0 && key.child(*step).uniform(first_item + item) < rate;
  }
};

// Everything is in the device's memory.
struct BaggedItems {
  Bags bags;             // by item
  const int32_t* items;  // of each row, or negative for a row of zeros. Null if row i is item i
  IdDropout dropout;

  HASTU_HOST_DEVICE int64_t item_of(int64_t row) const {
    return items != nullptr ? items[row] : row;
  }
};

// `table` is of any floating type, and the others are F32. Without a list, `out` may be `own`.
void sum_bags(const Device& device, const BaggedItems& items, const Tensor& table,
              const Tensor& own, const Tensor& out);
// Adds to `table_gradient`, and turns `gradient`, which is that of `out`, into the own rows'.
void sum_bags_backward(const Device& device, const BaggedItems& items, const Tensor& gradient,
                       const Tensor& table_gradient);

namespace gpu {
void sum_bags(const Device& device, const BaggedItems& items, const Tensor& table,
              const Tensor& own, const Tensor& out);
void sum_bags_backward(const Device& device, const BaggedItems& items, const Tensor& gradient,
                       const Tensor& table_gradient);
}  // namespace gpu

}  // namespace hastu::ops
