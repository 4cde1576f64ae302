// How sequences are cut into tiles, and where each tile stands in the list.
//
// Blocks take tiles in list order, which has two aims. Long tiles should come first, so that the
// launch ends on short ones with every SM busy. And tiles that run together should stream the same
// columns, so that those come from L2. Sequences are therefore classed by their number of tiles,
// most first, and a class is cut into groups that fit in L2; a group lists the longest tile of
// each of its sequences, then the second longest, and so on.
#pragma once

#include <algorithm>

#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

inline constexpr int kLengthClasses = 512;

// The rows of a sequence's tile number `rank`, counted from the one with the most work: under a
// causal mask the last queries, or the first keys. The tile that is not whole gets the least.
HASTU_HOST_DEVICE Interval tile_rows(Pass pass, int length, int rows_per_tile, int rank) {
  const int begin = rows_are_queries(pass)
                        ? round_up(length, kRowAlignment) - (rank + 1) * rows_per_tile
                        : rank * rows_per_tile;
  return Interval{begin, begin + rows_per_tile}.clipped_to({0, length});
}

// In the joint list of a fused dQ and dK/dV kernel, a sequence's tiles of keys and of queries
// alternate, while both last.
HASTU_HOST_DEVICE int joint_rank(Pass pass, int rank, int other_tiles) {
  return rank + std::min(rank + (rows_are_queries(pass) ? 1 : 0), other_tiles);
}

// Class 0 holds every sequence too long for a class of its own.
HASTU_HOST_DEVICE int length_class(int tiles) {
  return std::max(kLengthClasses - tiles, 0);
}

// A sequence's tile number `rank` is at first + rank * step within its class.
struct Placement {
  int first;
  int step;
};

// `tiles_before` counts the tiles of the sequences that joined the class earlier. A group may have
// `least_group` sequences even if they do not fit in the cache.
HASTU_HOST_DEVICE Placement place_in_class(int tiles, int tiles_before, int tiles_in_class,
                                           int tiles_in_cache, int least_group = 1) {
  if (length_class(tiles) == 0) return {tiles_before, 1};
  // Groups are counted from the end, so that the last is whole: it evens out the launch's end.
  const int later_sequences = (tiles_in_class - tiles_before) / tiles - 1;
  const int group_limit = std::max(tiles_in_cache / tiles, least_group);
  const int in_later_groups = later_sequences / group_limit * group_limit;
  const int group_size = std::min(group_limit, tiles_in_class / tiles - in_later_groups);
  const int group_begin = tiles_in_class - (in_later_groups + group_size) * tiles;
  return {group_begin + later_sequences - in_later_groups, group_size};
}

}  // namespace hastu::attention::gpu
