// Global memory in which one backward pass leaves a 16-bit number for each score to the next: dS,
// and on sm80 SiLU's derivative before that.
//
// Each head has a strip for every 64 keys of a sequence, long enough for the longest sequence's
// queries. A strip is [queries / 16][4] blocks of 16 queries by 16 keys, so whatever one work tile
// reads of it is contiguous. Only blocks that the mask touches are written.
#pragma once

#include <algorithm>
#include <cstddef>

#include "attention/attention.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

class DsWorkspace {
 public:
  static constexpr int kStripKeys = 64;
  static constexpr int kBlockSide = 16;
  static constexpr int kKeyBlocks = kStripKeys / kBlockSide;
  static constexpr int kBytesPerQuery = kStripKeys * 2;
  static constexpr int kLongestAccess = 192;  // in queries

  DsWorkspace() = default;
  // A sequence's first strip is its first key / 64 + its index, which needs no prefix sum.
  DsWorkspace(const Problem& problem, void* memory)
      : memory_(static_cast<std::byte*>(memory)),
        strips_(problem.k.size(0) / kStripKeys + problem.key_offsets.size(0)),
        heads_(static_cast<int>(problem.q.size(1))),
        last_query_(problem.max_query_length / kBlockSide * kBlockSide) {}

  size_t bytes() const { return heads_ * strips_ * strip_bytes(); }

  // `key` and `query` are multiples of 16. A query past the declared maximum stays in its strip.
  HASTU_HOST_DEVICE void* block(const WorkTile& tile, int head, int key, int query) const {
    const int strip = tile.keys.begin / kStripKeys + tile.sequence + key / kStripKeys;
    return memory_ + (head * strips_ + strip) * strip_bytes() +
           std::min(query, last_query_) * int64_t{kBytesPerQuery} +
           key % kStripKeys * (kBlockSide * 2);
  }

 private:
  HASTU_HOST_DEVICE int64_t strip_bytes() const {
    return (int64_t{last_query_} + kLongestAccess) * kBytesPerQuery;
  }

  std::byte* memory_ = nullptr;
  int64_t strips_ = 0;
  int heads_ = 0;
  int last_query_ = 0;
};

}  // namespace hastu::attention::gpu
