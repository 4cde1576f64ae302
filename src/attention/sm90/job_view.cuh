// A job as one computing warpgroup sees it: its rows, its steps, and its tiles in shared memory.
#pragma once

#include "attention/sm90/config.cuh"

namespace hastu::attention::sm90 {

template <class C>
struct JobView {
  using Stage = RingCursor<C::kStages>;

  // Named barriers: those of Turns, one for each warpgroup itself, and those of a pair's slopes.
  static constexpr int kOwnBarriers = C::kWarpgroups;
  static constexpr int kSlopeBarriers = 2 * C::kWarpgroups;

  typename C::Shared& shared;
  RingCursor<C::kSlots> slot;
  int warpgroup;

  __device__ __forceinline__ const typename C::Job& job() const { return shared.jobs[slot.index]; }
  __device__ __forceinline__ const Share& share() const { return job().shares[warpgroup]; }

  // Which of the job's tiles of 64 rows it has, and their first row.
  __device__ __forceinline__ int rows() const { return C::kPaired ? 0 : warpgroup; }
  __device__ __forceinline__ int row() const {
    return job().tile.rows.begin + rows() * kWarpgroupRows;
  }
  __device__ __forceinline__ int warp_row() const {
    return row() + warpgroup_thread() / kWarpSize * kFragmentRows;
  }
  __device__ __forceinline__ gpu::FragmentPlace place_at(int step) const {
    return {job().tile, job().head, warp_row(), job().walk[step].begin};
  }

  __device__ __forceinline__ auto& row_tile(int operand) const {
    return C::Memory::row_tile(shared, slot, rows(), C::kFirstResident + operand);
  }
  __device__ __forceinline__ auto& streamed(Stage stage) const {
    return shared.streamed[stage.index].input;
  }
  // Of the step that has `stage`.
  __device__ __forceinline__ HandedSlopes<C::kColumns> slopes(Stage stage) const {
    return {shared.slopes[stage.index / 2], kSlopeBarriers + stage.index / 2};
  }
  // `after` is the first stage after those that the job streams.
  __device__ __forceinline__ auto& output_tile(Stage after, int output) const {
    return C::Memory::output_tile(shared, slot, after, rows(), C::kFirstOutput + output);
  }

  __device__ __forceinline__ void await(Stage stage) const {
    shared.stages.wait_until_filled(stage);
  }
  // One lane speaks for its warp's products; lanes that read a stage themselves each release it.
  __device__ __forceinline__ void release(Stage stage) const {
    if (C::kReadsStored || lane_index() == 0) shared.stages.release(stage);
  }
  __device__ __forceinline__ void release_rows() const {
    if (C::kSharesRows && lane_index() == 0) shared.rows.release({});
  }
};

}  // namespace hastu::attention::sm90
