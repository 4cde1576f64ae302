// The warp of a Hopper block that takes the jobs and fetches their tiles.
#pragma once

#include "attention/gpu/store_tile.cuh"
#include "attention/sm90/post_job.cuh"
#include "attention/sm90/unlisted_tiles.cuh"

namespace hastu::attention::sm90 {

template <class C>
__device__ __forceinline__ void load_rows(const typename C::Params& params,
                                          typename C::Shared& shared, RingCursor<C::kSlots> slot) {
  const typename C::Job& job = shared.jobs[slot.index];
  if constexpr (C::kReadsStored) {
    shared.slots.expect(slot, 0);
  } else {
    // Of two slots, the index is also the parity of the jobs so far.
    if constexpr (C::kSharesRows) shared.rows.wait_until_free({0, uint32_t(slot.index)});
    const int row_tiles = ceil_div(job.tile.rows.end - job.tile.rows.begin, kWarpgroupRows);
    uint64_t* loaded =
        shared.slots.expect(slot, row_tiles * C::kResidents * C::RowTensor::kTileBytes);
    for_each_row_tile<C>(
        job, C::kPaged ? job.input_head : job.head, [&](int group, TileAddress rows) {
#pragma unroll
          for (int operand = 0; operand < C::kResidents; ++operand) {
            params.resident[operand].load(
                rows, C::Memory::row_tile(shared, slot, group, operand).data, loaded);
          }
        });
  }
}

// Loads a posted job's rows and then its columns. Calls claim() once on the way, and returns that.
template <class C, class Claim>
__device__ __forceinline__ uint32_t load_job(const typename C::Params& params,
                                             typename C::Shared& shared, RingCursor<C::kSlots> slot,
                                             RingCursor<C::kStages>& stages, Claim claim) {
  // The next job is claimed this many steps before the current one's last load: early enough to
  // hide the wait, and late enough that work goes to the block that will be free first.
  constexpr int kClaimAhead = 2;
  const typename C::Job& job = shared.jobs[slot.index];
  const int steps = warp_uniform(job.walk.count());
  uint32_t claimed = steps <= kClaimAhead ? claim() : 0;
  if (cute::elect_one_sync()) load_rows<C>(params, shared, slot);
  [[maybe_unused]] gpu::Chunk ahead;
  const auto place_of = [&](int step) {
    if constexpr (C::kPaged) {
      return params.streamed[0].find(job.tile, job.walk, step, ahead);
    } else {
      return job.walk[step].begin;
    }
  };
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (step > 0 && step == steps - kClaimAhead) claimed = claim();
    const auto place = place_of(step);
#pragma unroll
    for (const auto& source : params.streamed) {
      const auto stage = stages.take();
      shared.stages.wait_until_free(stage);
      if (cute::elect_one_sync()) {
        source.load(job.tile, place, C::kPaged ? job.input_head : job.head,
                    shared.streamed[stage.index].input.data,
                    shared.stages.expect(stage, source.bytes(job.tile)));
      }
    }
  }
#pragma unroll
  for (int tile = 0; tile < C::kOutputStages; ++tile) {
    const auto stage = stages.take();
    shared.stages.wait_until_free(stage);
    if (cute::elect_one_sync()) shared.stages.expect(stage, 0);
  }
  return claimed;
}

// Where the loader stands in the two rings.
template <class C>
struct LoadCursors {
  RingCursor<C::kSlots> slot;
  RingCursor<C::kStages> stages;
};

template <class Passes, class Claim, class C = typename Passes::C>
__device__ __forceinline__ uint32_t post_and_load(const Passes& passes, typename C::Shared& shared,
                                                  LoadCursors<C>& at, const gpu::WorkTile& tile,
                                                  int head, Claim claim) {
  uint32_t claimed;
  passes.visit(tile, [&]<class Own>(Own, const auto& params) {
    post_job<Own>(params, shared, at.slot, tile, head);
    claimed = warp_uniform(load_job<Own>(params, shared, at.slot, at.stages, claim));
  });
  at.slot = at.slot.next();
  return claimed;
}

// Each job goes to the block that asks first.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void load_listed(const Passes& passes, typename C::Shared& shared,
                                            LoadCursors<C>& at) {
  const gpu::TileList& list = passes.first.list;
  const int heads = passes.first.heads;
  const uint32_t jobs = warp_uniform(*list.count * heads);
  const auto claim = [&] { return lane_index() == 0 ? atomicInc(list.claimed, jobs - 1) : 0; };
  for (uint32_t job = blockIdx.x; job < jobs;) {
    job =
        gridDim.x + post_and_load(passes, shared, at, list.tiles[job / heads], job % heads, claim);
  }
}

// Nothing has zeroed a counter, so jobs are dealt out: to and fro, since they get shorter.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void load_unlisted(const Passes& passes, typename C::Shared& shared,
                                              LoadCursors<C>& at) {
  const gpu::Batch& batch = passes.first.batch;
  const uint32_t heads = passes.first.heads;
  const UnlistedTiles<C::kTiling.rows()> tiles(batch);
  for (uint32_t round = 0;; ++round) {
    const uint32_t job =
        round * gridDim.x + (round % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
    const int index = job / heads;
    if (index >= tiles.count()) return;
    const gpu::WorkTile tile = tiles.at(batch, index);
    if (tile.rows.empty()) continue;
    if (lane_index() == 0) gpu::store_tile(tile, &shared.unlisted);
    __syncwarp();
    post_and_load(passes, shared, at, shared.unlisted, job % heads, [] { return 0U; });
  }
}

// Loads jobs as far ahead as the rings allow. Run by a whole warp, of which one lane copies.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void load_jobs(const Passes& passes, typename C::Shared& shared) {
  LoadCursors<C> at;
  if (C::kCanGoUnlisted && passes.first.unlisted) {
    if constexpr (C::kCanGoUnlisted) load_unlisted(passes, shared, at);
  } else {
    load_listed(passes, shared, at);
  }
  const auto slot = at.slot;
  shared.slots.wait_until_free(slot);
  __syncwarp();
  if (cute::elect_one_sync()) {
    shared.jobs[slot.index].head = -1;
    shared.slots.expect(slot, 0);
  }
  shared.slots.publish(slot);
}

}  // namespace hastu::attention::sm90
