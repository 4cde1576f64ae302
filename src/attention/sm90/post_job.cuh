// How the loader describes a job to the other warps.
#pragma once

#include "attention/sm90/config.cuh"

namespace hastu::attention::sm90 {

// Calls visit(warpgroup, address) for each warpgroup that has rows in the job.
template <class C, class Visitor>
__device__ __forceinline__ void for_each_row_tile(const typename C::Job& job, int head,
                                                  Visitor visit) {
#pragma unroll 1
  for (int row = job.tile.rows.begin, group = 0; row < job.tile.rows.end;
       row += kWarpgroupRows, ++group) {
    visit(group, TileAddress{job.tile.row_span(C::kPass), row, head});
  }
}

// Cuts a posted job down to the part of its walk that its head stands for: see gpu/splits.h.
template <class C>
__device__ __forceinline__ void keep_own_part(const typename C::Params& params,
                                              typename C::Job& job) {
  const int lane = lane_index();
  const int part = job.head / params.input_heads;
  const Interval own = job.walk.steps_of_part(part, params.splits);
  __syncwarp();
  if (lane < C::kWarpgroups) {
    const auto cut = [&](Interval steps) {
      const Interval kept = steps.clipped_to(own);
      return kept.empty() ? Interval{} : Interval{kept.begin - own.begin, kept.end - own.begin};
    };
    job.shares[lane] = {cut(job.shares[lane].steps), cut(job.shares[lane].unmasked)};
  } else if (lane == C::kWarpgroups) {
    job.walk = job.walk.cut_to(own);
    job.input_head = job.head - part * params.input_heads;
  }
}

// Describes a job in a slot once that is free. Run by a whole warp: a lane for each
// warpgroup's rows, and the next for all of them.
template <class C>
__device__ __forceinline__ void post_job(const typename C::Params& params,
                                         typename C::Shared& shared, RingCursor<C::kSlots> slot,
                                         const gpu::WorkTile& tile, int head) {
  const int lane = lane_index();
  // Carried a word a lane, since this warp has few registers.
  constexpr int kTileWords = sizeof(tile) / sizeof(int);
  const int word = reinterpret_cast<const int*>(&tile)[lane % kTileWords];
  const int row = tile.rows.begin + lane * kWarpgroupRows;
  const Reach reach = tile.reach(C::kPass, params.mask,
                                 C::kTiling.row_tiles() > 1 && lane < C::kWarpgroups
                                     ? Interval{row, row + kWarpgroupRows}
                                     : tile.rows);

  typename C::Job& job = shared.jobs[slot.index];
  shared.slots.wait_until_free(slot);
  __syncwarp();  // every lane has finished with the slot's last job
  if (lane < kTileWords) reinterpret_cast<int*>(&job.tile)[lane] = word;
  if constexpr (C::kTiling.row_tiles() == 1) {  // every lane has the reach of all the rows
    const TileWalk<C::kColumns> walk(reach.some);
    if (lane == 0) {
      job.head = head;
      job.walk = walk;
      for (Share& share : job.shares) share = {{0, walk.count()}, walk.steps_within(reach.all)};
    }
  } else {
    if (lane == C::kWarpgroups) {
      job.head = head;
      job.walk = TileWalk<C::kColumns>(reach.some);
    }
    __syncwarp();
    if (lane < C::kWarpgroups) {
      job.shares[lane] = {job.walk.steps_touching(reach.some), job.walk.steps_within(reach.all)};
    }
  }
  if constexpr (C::kPaged) keep_own_part<C>(params, job);
  shared.slots.publish(slot);
  __syncwarp();
}

}  // namespace hastu::attention::sm90
