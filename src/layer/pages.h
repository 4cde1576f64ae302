// Moves keys and values between a layer's activations and its pages (attention::PagedCache).
//
// `uvqk` is dense [rows, heads, 4, head_dim], in UvqkOrder::kByHead. Lists are I32, in the device's
// memory, and are trusted.
#pragma once

#include <cstddef>
#include <cstdint>

#include "attention/attention.h"
#include "core/portable.h"

namespace hastu::layer {

enum Part { kU, kV, kQ, kK, kParts };

inline constexpr int32_t kNoSlot = -1;

struct Storing {
  Tensor uvqk;
  bool activates;  // `uvqk` has yet to go through SiLU, which saves a pass over it
  Tensor slots;    // [rows]: page * page size + the place in that page, or kNoSlot
  Tensor pages;
};
void store_in_pages(const Device& device, const Storing& storing);

// Lines up each sequence's keys: those in its pages, and then its targets.
struct Gathering {
  attention::PagedCache cache;
  Tensor uvqk;
  Tensor query_offsets, key_offsets;
  Tensor targets;  // or absent
  int max_keys;    // of a sequence
  Tensor packed;   // dense [2 (K, V), key rows, heads, head_dim]
};
void gather_pages(const Device& device, const Gathering& gathering);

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

class GatherRoutes {
 public:
  struct Route {
    const std::byte* from;
    std::byte* to;
  };

  explicit GatherRoutes(const Gathering& gathering)
      : layout_(gathering.cache.pages),
        head_bytes_(static_cast<int>(gathering.uvqk.size(3) * size_of(gathering.uvqk.dtype()))),
        key_rows_(gathering.packed.size(1)),
        pages_(gathering.cache.pages.data<std::byte>()),
        uvqk_(gathering.uvqk.data<std::byte>()),
        packed_(gathering.packed.data<std::byte>()),
        page_offsets_(gathering.cache.page_offsets.data<int32_t>()),
        page_ids_(gathering.cache.page_ids.data<int32_t>()),
        query_offsets_(gathering.query_offsets.data<int32_t>()),
        key_offsets_(gathering.key_offsets.data<int32_t>()),
        targets_(gathering.targets.data<int32_t>()) {}

  HASTU_HOST_DEVICE int heads() const { return layout_.heads; }
  HASTU_HOST_DEVICE int head_bytes() const { return head_bytes_; }
  HASTU_HOST_DEVICE int keys(int sequence) const {
    return key_offsets_[sequence + 1] - key_offsets_[sequence];
  }

  HASTU_HOST_DEVICE Route of(int sequence, int key, int operand, int head) const {
    const int64_t row = operand * key_rows_ + key_offsets_[sequence] + key;
    std::byte* to = packed_ + (row * heads() + head) * head_bytes_;
    const int from_end = keys(sequence) - key;
    if (targets_ != nullptr && from_end <= targets_[sequence]) {
      const int64_t query = query_offsets_[sequence + 1] - from_end;
      const int part = operand == 0 ? kK : kV;
      return {uvqk_ + ((query * heads() + head) * kParts + part) * head_bytes_, to};
    }
    const int page = page_ids_[page_offsets_[sequence] + key / layout_.page_size];
    return {pages_ + layout_.place(page, key % layout_.page_size, operand, head) * head_bytes_, to};
  }

 private:
  PageLayout layout_;
  int head_bytes_;
  int64_t key_rows_;
  const std::byte *pages_, *uvqk_;
  std::byte* packed_;
  const int32_t *page_offsets_, *page_ids_, *query_offsets_, *key_offsets_, *targets_;
};

}  // namespace detail

namespace gpu {
void store_in_pages(const Device& device, const Storing& storing);
void gather_pages(const Device& device, const Gathering& gathering);
}  // namespace gpu

}  // namespace hastu::layer
