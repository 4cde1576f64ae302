// Copies keys and values from a layer's activations to its pages (attention::PagedCache).
//
// `uvqk` is dense [rows, heads, 4, head_dim], in UvqkOrder::kByHead, or has only the 2 parts V and
// K. Lists are I32, in the device's memory, and are trusted.
#pragma once

#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/tensor.h"

namespace hastu::layer {

enum Part { kU, kV, kQ, kK, kParts };

// Where a part is among all 4 `parts`, or among 2: U and Q, or V and K.
HASTU_HOST_DEVICE int index_of(Part part, int parts) {
  return part * parts / kParts;
}

inline constexpr int32_t kNoSlot = -1;

struct Storing {
  Tensor uvqk;
  bool activates;  // `uvqk` has yet to go through SiLU, which saves a pass over it
  Tensor slots;    // [rows]: page * page size + the place in that page, or kNoSlot
  Tensor pages;
};
void store_in_pages(const Device& device, const Storing& storing);

namespace detail {

// Places are counted in heads. An `operand` is 0 for keys and 1 for values.
struct PageLayout {
  int page_size, heads;

  explicit PageLayout(const Tensor& pages)
      : page_size(static_cast<int>(pages.size(2))), heads(static_cast<int>(pages.size(3))) {}

  HASTU_HOST_DEVICE int64_t place(int page, int token, int operand, int head) const {
    return ((int64_t{page} * 2 + operand) * page_size + token) * heads + head;
  }
};

}  // namespace detail

namespace gpu {
void store_in_pages(const Device& device, const Storing& storing);
}  // namespace gpu

}  // namespace hastu::layer
