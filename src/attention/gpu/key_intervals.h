// A caller's key intervals, and what a GPU derives from them in order to skip tiles.
//
// The reach of a block of rows follows from no formula here, so the plan works it out for each 64
// rows of each work tile, in both directions, and leaves it beside the work list. A reach has at
// most three intervals. Where the mask has more, the narrowest gaps are computed and masked.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <span>

#include "attention/gpu/pass.h"
#include "core/device.h"
#include "core/tensor.h"

namespace hastu::attention::gpu {

struct KeyIntervals {
  const int32_t* bounds;  // [2 count() - 1, query rows]
  int64_t stride;
  int rows_of_bounds;

  static KeyIntervals of(const Tensor& bounds) {
    if (!bounds.present()) return {};
    return {bounds.data<int32_t>(), bounds.stride(0), static_cast<int>(bounds.size(0))};
  }

  HASTU_HOST_DEVICE int count() const { return rows_of_bounds / 2 + 1; }

  // Within the sequence's keys, and empty for a query past its end.
  HASTU_HOST_DEVICE Interval at(const WorkTile& tile, int query, int index) const {
    if (query >= tile.queries.length) return {};
    const int32_t* end = bounds + 2 * index * stride + (tile.queries.begin + query);
    const int keys = tile.keys.length;
    const auto within = [keys](int key) -> int {
      if (key < 0) key = 0;
      if (key > keys) key = keys;
      return key;
    };
    return {index == 0 ? 0 : within(end[-stride]), within(*end)};
  }
};

// The union of any number of intervals, rounded up to three.
class IntervalCover {
 public:
  HASTU_HOST_DEVICE void add(Interval added) {
    if (added.empty()) return;
    for (Interval& run : runs_) {
      if (run.begin > added.end || added.begin > run.end) continue;
      added = {std::min(run.begin, added.begin), std::max(run.end, added.end)};
      run = none();
    }
    Interval sorted[] = {runs_[0], runs_[1], runs_[2], added};
    for (int round = 0; round < 3; ++round) {
      for (int at = 0; at < 3; ++at) {
        const Interval left = sorted[at];
        if (left.begin <= sorted[at + 1].begin) continue;
        sorted[at] = sorted[at + 1];
        sorted[at + 1] = left;
      }
    }
    const auto gap = [&](int at) { return sorted[at + 1].begin - sorted[at].end; };
    const int narrowest = sorted[3].empty() ? -1 : std::min(gap(0), std::min(gap(1), gap(2)));
    bool closed = false;
    for (int at = 0; at < 3; ++at) {
      const int begin = closed ? sorted[at + 1].begin : sorted[at].begin;
      closed = closed || gap(at) == narrowest;
      runs_[at] = {begin, closed ? sorted[at + 1].end : sorted[at].end};
    }
  }

  HASTU_HOST_DEVICE Intervals intervals() const {
    const auto run = [&](int at) { return runs_[at].empty() ? Interval{} : runs_[at]; };
    return {run(0), run(1), run(2)};
  }

 private:
  HASTU_HOST_DEVICE static Interval none() { return {INT_MAX, INT_MAX}; }  // it sorts last

  Interval runs_[3] = {none(), none(), none()};  // in order, with gaps between them
};

// A work list, and the room for a TileReach for each of its entries.
struct ListReaches {
  Pass pass;
  bool joint;
  TileList list;
  TileReach* reaches;
};

// Fills in the reaches, and points each tile of the lists to its own. `query_blocks` has room for
// one for each 64 query rows and each sequence.
void find_reaches(const Device& device, KeyIntervals intervals, std::span<const ListReaches> lists,
                  Reach* query_blocks);

}  // namespace hastu::attention::gpu
