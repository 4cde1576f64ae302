// The warp of a Hopper block that writes the outputs to memory.
#pragma once

#include "attention/sm90/post_job.cuh"

namespace hastu::attention::sm90 {

// Writes each job's outputs from its slot or its last stages, and frees them. Run by one thread.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void store_jobs(const Passes& passes, typename C::Shared& shared) {
  RingCursor<C::kStages> stages;
  for (RingCursor<C::kSlots> slot;; slot = slot.next()) {
    shared.slots.wait_until_filled(slot);
    const typename C::Job& job = shared.jobs[slot.index];
    if (job.head < 0) return;
    stages = stages.after(2 * job.walk.count());
    cutlass::arch::ClusterBarrier::wait(&shared.computed[slot.index], slot.lap);
    passes.visit(job.tile, [&]<class Own>(Own, const auto& params) {
      for_each_row_tile<Own>(job, job.head, [&](int group, TileAddress rows) {
#pragma unroll
        for (int output = 0; output < Own::kOutputs; ++output) {
          params.outputs[output].store(
              Own::Memory::output_tile(shared, slot, stages, group, output).data, rows);
        }
      });
    });
    cute::tma_store_arrive();
    cute::tma_store_wait<0>();
#pragma unroll
    for (int tile = 0; tile < C::kOutputStages; ++tile) {
      shared.stages.release(stages.take(), C::kStageReaders);
    }
    shared.slots.release(slot);
  }
}

}  // namespace hastu::attention::sm90
