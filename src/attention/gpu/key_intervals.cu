// Two kernels, with a block for each work tile and a warp for each 64 of its rows. The first reads
// the queries' intervals. The second, for tiles of keys, reads only the first's results, and so has
// a 64th as much to look at.
#include "attention/gpu/key_intervals.h"
#include "gpu/launch.cuh"
#include "gpu/warp.cuh"

namespace hastu::attention::gpu {
namespace {

struct ReachLists {
  ListReaches of_row[kPasses];
};

// A sequence's first block is its first query / 64 + its index, which needs no prefix sum.
__device__ int first_query_block(const WorkTile& tile) {
  return tile.queries.begin / kRowAlignment + tile.sequence;
}

__device__ Reach reach_of_queries(const KeyIntervals& intervals, const WorkTile& tile,
                                  Interval queries) {
  IntervalCover some;
  Interval all;
  for (int index = 0; index < intervals.count(); ++index) {
    Interval hull{INT_MAX, 0};
    Interval shared{0, INT_MAX};
    for (int query = queries.begin + lane_index(); query < queries.end; query += kWarpSize) {
      const Interval keys = intervals.at(tile, query, index);
      shared = shared.clipped_to(keys);
      if (!keys.empty()) hull = {min(hull.begin, keys.begin), max(hull.end, keys.end)};
    }
    some.add({__reduce_min_sync(~0U, hull.begin), __reduce_max_sync(~0U, hull.end)});
    all = all.or_longer({__reduce_max_sync(~0U, shared.begin), __reduce_min_sync(~0U, shared.end)});
  }
  return {some.intervals(), all};
}

// Calls visit(queries) for each run of set bits, where bit 0 stands for block `first_block`.
template <class Visitor>
__device__ void for_each_run(uint32_t bits, int first_block, int queries, Visitor visit) {
  while (bits != 0) {
    const uint32_t carried = bits + (bits & -bits);  // clears the lowest run
    const int begin = first_block + __ffs(bits) - 1;
    const int end = begin + __popc(bits & ~carried);
    visit(Interval{begin * kRowAlignment, min(end * kRowAlignment, queries)});
    bits &= carried;
  }
}

__device__ Reach reach_of_keys(const Reach* query_blocks, const WorkTile& tile, Interval keys) {
  const int queries = tile.queries.length;
  const int blocks = ceil_div(queries, kRowAlignment);
  IntervalCover some;
  Interval all, latest;
  for (int first = 0; first < blocks; first += kWarpSize) {
    const int block = first + lane_index();
    const Reach reach = block < blocks ? query_blocks[first_query_block(tile) + block] : Reach{};
    for_each_run(__ballot_sync(~0U, reach.some.touch(keys)), first, queries,
                 [&](Interval run) { some.add(run); });
    for_each_run(__ballot_sync(~0U, reach.all.covers(keys)), first, queries, [&](Interval run) {
      latest = {latest.end == run.begin ? latest.begin : run.begin, run.end};
      all = all.or_longer(latest);
    });
  }
  return {some.intervals(), all};
}

template <bool kOfQueries>
__global__ void __launch_bounds__(TileReach::kMostParts* kWarpSize, 1)
    reach_of_tiles(const KeyIntervals intervals, const __grid_constant__ ReachLists lists,
                   Reach* query_blocks) {
  await_previous_kernel();
  const ListReaches& own = lists.of_row[blockIdx.y];
  if (blockIdx.x >= *own.list.count) return;
  WorkTile& tile = own.list.tiles[blockIdx.x];
  if (rows_are_queries(tile.pass) != kOfQueries || tile.column_span(tile.pass).length == 0) return;

  TileReach& found = own.reaches[blockIdx.x];
  const int part = threadIdx.x / kWarpSize;
  const int row = tile.rows.begin + part * kRowAlignment;
  const Interval rows = Interval{row, row + kRowAlignment}.clipped_to(tile.rows);
  Reach reach;
  if (!rows.empty()) {
    reach = kOfQueries ? reach_of_queries(intervals, tile, rows)
                       : reach_of_keys(query_blocks, tile, rows);
  }
  if (lane_index() == 0) {
    found.parts[part] = reach;
    if (tile.pass == Pass::kQueryGradient && !rows.empty()) {
      query_blocks[first_query_block(tile) + row / kRowAlignment] = reach;
    }
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  IntervalCover some;
#pragma unroll 1
  for (int index = 0; index < ceil_div(tile.rows.size(), kRowAlignment); ++index) {
    const Reach each = found.parts[index];
    some.add(each.some.first);
    some.add(each.some.second);
    some.add(each.some.third);
    reach.all = reach.all.clipped_to(each.all);
  }
  found.whole = {some.intervals(), reach.all};
  tile.listed_reach = &found;
}

template <bool kOfQueries>
void launch_reaches(const Device& device, KeyIntervals intervals,
                    std::span<const ListReaches> lists, Reach* query_blocks) {
  ReachLists chosen{};
  dim3 blocks(0, 0);
  for (const ListReaches& each : lists) {
    if (!each.joint && rows_are_queries(each.pass) != kOfQueries) continue;
    chosen.of_row[blocks.y++] = each;
    blocks.x = std::max<unsigned>(blocks.x, each.list.capacity);
  }
  launch(device, "the reach of key intervals", reach_of_tiles<kOfQueries>,
         {blocks, TileReach::kMostParts * kWarpSize}, intervals, chosen, query_blocks);
}

}  // namespace

void find_reaches(const Device& device, KeyIntervals intervals, std::span<const ListReaches> lists,
                  Reach* query_blocks) {
  launch_reaches<true>(device, intervals, lists, query_blocks);
  launch_reaches<false>(device, intervals, lists, query_blocks);
}

}  // namespace hastu::attention::gpu
