// Where a paged sequence's keys and values are.
//
// They are copied in chunks of kChunkRows. Pages hold whole chunks, and the targets are numbered
// from the start of one (WorkTile::target_gap), so every chunk comes from one place.
#pragma once

#include <algorithm>

#include "attention/attention.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

inline constexpr int kChunkRows = 32;

struct Chunk {
  bool cached;  // in PageTable::rows(); if not, in k or v
  Span span;    // the rows there that are valid: a page's tokens, or the targets
  int row;      // where the chunk starts, within the span
};

class PageTable {
 public:
  PageTable() = default;
  // `operand` is 0 for keys and 1 for values.
  PageTable(const PagedCache& cache, int operand)
      : ids_(cache.page_ids.data<int32_t>()),
        pages_(static_cast<int>(cache.pages.size(0))),
        page_size_(static_cast<int>(cache.pages.size(2))),
        operand_(operand) {}

  // The cache as one packed tensor.
  static Tensor rows(const PagedCache& cache) {
    const Tensor& pages = cache.pages;
    return pages.reshape({pages.size(0) * 2 * pages.size(2), pages.size(3), pages.size(4)});
  }

  HASTU_HOST_DEVICE Chunk locate(const WorkTile& tile, int key) const {
    const int history = tile.keys.length - tile.targets;
    if (key >= history) {
      const Span targets{tile.queries.begin + tile.queries.length - tile.targets, tile.targets};
      return {false, targets, key - history - tile.target_gap};
    }
    const int index = key / page_size_;
    const int page = index < tile.pages.length ? ids_[tile.pages.begin + index] : -1;
    if (page < 0 || page >= pages_) return {false, {}, 0};
    const int first_key = index * page_size_;
    const Span tokens{(2 * page + operand_) * page_size_,
                      std::min(page_size_, history - first_key)};
    return {true, tokens, key - first_key};
  }

 private:
  const int32_t* ids_;
  int pages_, page_size_, operand_;
};

}  // namespace hastu::attention::gpu
