// The two warps of a Hopper block that move data: the loader and the storer.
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
  const int lane = gpu::lane_index();
  const int part = job.head / params.input_heads;
  const Interval own = job.walk.steps_of_part(part, params.splits);
  __syncwarp();
  if (lane < C::kWarpgroups) {
    const Interval kept = job.shares[lane].steps.clipped_to(own);
    job.shares[lane].steps =
        kept.empty() ? Interval{} : Interval{kept.begin - own.begin, kept.end - own.begin};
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
  const int lane = gpu::lane_index();
  // Carried a word a lane, since this warp has few registers.
  constexpr int kTileWords = sizeof(tile) / sizeof(int);
  const int word = reinterpret_cast<const int*>(&tile)[lane % kTileWords];
  const int row = tile.rows.begin + lane * kWarpgroupRows;
  const Reach reach =
      tile.reach(C::kPass, params.mask,
                 lane < C::kWarpgroups ? Interval{row, row + kWarpgroupRows} : tile.rows);

  typename C::Job& job = shared.jobs[slot.index];
  shared.slots.wait_until_free(slot);
  __syncwarp();  // every lane has finished with the slot's last job
  if (lane < kTileWords) reinterpret_cast<int*>(&job.tile)[lane] = word;
  if (lane == C::kWarpgroups) {
    job.head = head;
    job.walk = TileWalk<C::kColumns>(reach.some);
  }
  __syncwarp();
  if (lane < C::kWarpgroups) job.shares[lane] = {job.walk.steps_touching(reach.some), reach.all};
  if constexpr (C::kPaged) keep_own_part<C>(params, job);
  shared.slots.publish(slot);
  __syncwarp();
}

template <class C>
__device__ __forceinline__ void load_rows(const typename C::Params& params,
                                          typename C::Shared& shared, RingCursor<C::kSlots> slot) {
  if constexpr (C::kReadsStored) {  // its slots serve only the outputs
    shared.slots.expect(slot, 0);
    return;
  }
  const typename C::Job& job = shared.jobs[slot.index];
  const int row_tiles = ceil_div(job.tile.rows.end - job.tile.rows.begin, kWarpgroupRows);
  uint64_t* loaded =
      shared.slots.expect(slot, row_tiles * C::kResidents * C::RowTensor::kTileBytes);
  for_each_row_tile<C>(
      job, C::kPaged ? job.input_head : job.head, [&](int group, TileAddress rows) {
#pragma unroll
        for (int operand = 0; operand < C::kResidents; ++operand) {
          params.resident[operand].load(
              rows, shared.resident[slot.index][group][operand].input.data, loaded);
        }
      });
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
  const int steps = gpu::warp_uniform(job.walk.count());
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
                    shared.streamed[stage.index].data,
                    shared.stages.expect(stage, source.bytes(job.tile)));
      }
    }
  }
  return claimed;
}

// Claims and loads jobs, as far ahead as the rings allow. Run by a whole warp, of which one lane
// copies.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void load_jobs(const Passes& passes, typename C::Shared& shared) {
  const gpu::TileList& list = passes.first.list;
  const int heads = passes.first.heads;
  const uint32_t jobs = gpu::warp_uniform(*list.count * heads);
  const auto claim = [&] { return gpu::lane_index() == 0 ? atomicInc(list.claimed, jobs - 1) : 0; };
  RingCursor<C::kSlots> slot;
  RingCursor<C::kStages> stages;

  for (uint32_t index = blockIdx.x; index < jobs; slot = slot.next()) {
    const gpu::WorkTile& tile = list.tiles[index / heads];
    passes.visit(tile, [&]<class Own>(Own, const auto& params) {
      post_job<Own>(params, shared, slot, tile, index % heads);
      index = gridDim.x + gpu::warp_uniform(load_job<Own>(params, shared, slot, stages, claim));
    });
  }
  shared.slots.wait_until_free(slot);
  __syncwarp();
  if (cute::elect_one_sync()) {
    shared.jobs[slot.index].head = -1;
    shared.slots.expect(slot, 0);
  }
  shared.slots.publish(slot);
}

// Writes each job's outputs from its slot, and frees the slot. Run by one thread.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void store_jobs(const Passes& passes, typename C::Shared& shared) {
  for (RingCursor<C::kSlots> slot;; slot = slot.next()) {
    shared.slots.wait_until_filled(slot);
    const typename C::Job& job = shared.jobs[slot.index];
    if (job.head < 0) return;
    cutlass::arch::ClusterBarrier::wait(&shared.computed[slot.index], slot.lap);
    passes.visit(job.tile, [&]<class Own>(Own, const auto& params) {
      for_each_row_tile<Own>(job, job.head, [&](int group, TileAddress rows) {
#pragma unroll
        for (int output = 0; output < Own::kOutputs; ++output) {
          params.outputs[output].store(shared.resident[slot.index][group][output].output.data,
                                       rows);
        }
      });
    });
    cute::tma_store_arrive();
    cute::tma_store_wait<0>();
    shared.slots.release(slot);
  }
}

}  // namespace hastu::attention::sm90
