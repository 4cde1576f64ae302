// The batch as the caller gave it. Offsets and counts are clamped here, so that no wrong value can
// send a kernel outside its tensors.
#pragma once

#include <algorithm>

#include "attention/attention.h"
#include "attention/gpu/page_table.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

struct Batch {
  // Paged keys are not rows of k, which bounds the others.
  static constexpr int kMaxPagedKeys = 1 << 30;

  const int32_t *query_offsets, *key_offsets, *contexts, *targets, *page_offsets;
  int sequences, query_rows, key_rows, page_ids, page_size;

  static Batch of(const Problem& problem) {
    return {
        .query_offsets = problem.query_offsets.data<int32_t>(),
        .key_offsets = problem.key_offsets.data<int32_t>(),
        .contexts = problem.contexts.data<int32_t>(),
        .targets = problem.targets.data<int32_t>(),
        .page_offsets = problem.cache.page_offsets.data<int32_t>(),
        .sequences = static_cast<int>(problem.query_offsets.size(0)) - 1,
        .query_rows = static_cast<int>(problem.q.size(0)),
        .key_rows = problem.cache.present() ? kMaxPagedKeys : static_cast<int>(problem.k.size(0)),
        .page_ids = static_cast<int>(problem.cache.page_ids.elements()),
        .page_size = static_cast<int>(problem.cache.pages.size(2))};
  }

  // The rows past the last offset count as one more sequence.
  HASTU_HOST_DEVICE Span queries(int index) const { return span(query_offsets, query_rows, index); }

  // A WorkTile for this sequence, with `rows` and `pages` still unset.
  HASTU_HOST_DEVICE WorkTile packed_sequence(Pass pass, int index) const {
    WorkTile tile{};
    tile.queries = queries(index);
    tile.keys = span(key_offsets, key_rows, index);
    tile.pass = pass;
    if (index == sequences) {  // the padding rows see nothing, and so get zeros
      if (rows_are_queries(pass)) tile.keys.length = 0;
      if (!rows_are_queries(pass)) tile.queries.length = 0;
      return tile;
    }
    tile.sequence = index;
    tile.queries.length = std::min(tile.queries.length, tile.keys.length);
    if (contexts != nullptr) tile.contexts = clamp(contexts[index], 0, tile.keys.length);
    if (targets != nullptr) tile.targets = clamp(targets[index], 0, tile.keys.length);
    return tile;
  }

  HASTU_HOST_DEVICE WorkTile sequence(Pass pass, int index) const {
    WorkTile tile = packed_sequence(pass, index);
    if (page_offsets == nullptr || index == sequences) return tile;
    tile.pages = span(page_offsets, page_ids, index);
    tile.targets = std::min(tile.targets, tile.queries.length);
    const auto history = static_cast<int>(
        std::min<int64_t>(tile.keys.length - tile.targets, int64_t{tile.pages.length} * page_size));
    tile.keys.length = history + tile.targets;
    tile.queries.length = std::min(tile.queries.length, tile.keys.length);
    tile.target_gap = round_up(history, kChunkRows) - history;
    return tile;
  }

 private:
  HASTU_HOST_DEVICE static int clamp(int value, int least, int most) {
    return std::min(std::max(value, least), most);
  }
  HASTU_HOST_DEVICE Span span(const int32_t* offsets, int rows, int index) const {
    const int begin = clamp(offsets[index], 0, rows);
    const int end = index == sequences ? rows : clamp(offsets[index + 1], begin, rows);
    return {begin, end - begin};
  }
};

}  // namespace hastu::attention::gpu
