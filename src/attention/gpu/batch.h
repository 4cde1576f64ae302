// The batch as the caller gave it. Offsets and counts are clamped here, so that no wrong value can
// send a kernel outside its tensors.
#pragma once

#include <algorithm>

#include "attention/attention.h"
#include "attention/gpu/page_table.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

struct Batch {
  const int32_t *query_offsets, *key_offsets, *contexts, *targets, *page_offsets;
  int sequences, query_rows, key_rows, page_ids, page_size;
  const int32_t *used_queries, *used_keys;

  static Batch of(const Problem& problem) {
    return {.query_offsets = problem.query_offsets.data<int32_t>(),
            .key_offsets = problem.key_offsets.data<int32_t>(),
            .contexts = problem.contexts.data<int32_t>(),
            .targets = problem.targets.data<int32_t>(),
            .page_offsets = problem.cache.page_offsets.data<int32_t>(),
            .sequences = static_cast<int>(problem.query_offsets.size(0)) - 1,
            .query_rows = static_cast<int>(problem.q.size(0)),
            .key_rows = static_cast<int>(problem.key_rows()),
            .page_ids = static_cast<int>(problem.cache.page_ids.elements()),
            .page_size = static_cast<int>(problem.cache.pages.size(2)),
            .used_queries = problem.used_queries.data<int32_t>(),
            .used_keys = problem.used_keys.data<int32_t>()};
  }

  // The rows past the last offset count as one more sequence.
  HASTU_HOST_DEVICE Span queries(int index) const { return span(query_offsets, query_rows, index); }
  HASTU_HOST_DEVICE Span keys(int index) const { return span(key_offsets, key_rows, index); }

  // These make a WorkTile for a sequence, with `rows` still unset. Each takes more of the batch
  // into account than the one before it, and more instructions.
  HASTU_HOST_DEVICE WorkTile packed_sequence(Pass pass, int index) const {
    return sequence_of(pass, index, queries(index), keys(index));
  }

  HASTU_HOST_DEVICE WorkTile used_sequence(Pass pass, int index) const {
    const auto used = [&](Span all, const int32_t* counts) {
      if (counts != nullptr && index < sequences) all.length = clamp(counts[index], 0, all.length);
      return all;
    };
    return sequence_of(pass, index, used(queries(index), used_queries),
                       used(keys(index), used_keys));
  }

  HASTU_HOST_DEVICE WorkTile sequence(Pass pass, int index) const {
    WorkTile tile = used_sequence(pass, index);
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
  HASTU_HOST_DEVICE WorkTile sequence_of(Pass pass, int index, Span queries, Span keys) const {
    WorkTile tile{};
    tile.queries = queries;
    tile.keys = keys;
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
