// The end of a warpgroup's job: its sums are scaled, rounded and left for the storer.
#pragma once

#include "attention/sm90/fp8_weights.cuh"
#include "attention/sm90/job_view.cuh"
#include "attention/sm90/undo_silu.cuh"

namespace hastu::attention::sm90 {

// `after` is the first stage after those that the job has streamed.
template <class C, class Sums>
__device__ __forceinline__ void write_outputs(const typename C::Params& params, JobView<C> view,
                                              RingCursor<C::kStages> after, const Fp8Weights& fp8,
                                              Sums (&sums)[C::kOutputs]) {
  using Output = typename C::Output;
  const typename C::Job& job = view.job();
  if constexpr (C::kOutputStages > 0) {
    view.await(after.after(C::kOutputStages - 1));
  } else if constexpr (!C::kResidentInRegisters || C::kFp8) {
    // Other warps may still read its rows.
    cutlass::arch::NamedBarrier::sync(kWarpgroupSize, view.kOwnBarriers + view.warpgroup);
  }

  const auto store = cute::make_tiled_copy_C(cute::Copy_Atom<cute::SM90_U32x4_STSM_N, Output>{},
                                             typename C::OutputMma{});
  const auto mine = store.get_slice(warpgroup_thread());
#pragma unroll
  for (int output = 0; output < C::kOutputs; ++output) {
    auto rounded = cute::make_tensor_like<Output>(sums[output]);
    if constexpr (C::kFp8) fp8.restore(params, job.tile.sequence, job.head, sums[output]);
    gpu::round_fragment(sums[output], rounded,
                        C::kFp8 ? 1 : params.output_scales[C::kFirstOutput + output]);
    cute::copy(store, mine.retile_S(rounded),
               mine.partition_D(view.output_tile(after, output).addressable()));
  }

  if constexpr (C::kCanUndoSilu) {
#pragma unroll 1
    for (int output = 0; output < C::kOutputs; ++output) {
      const gpu::SiluInput& input = params.before_outputs[C::kFirstOutput + output];
      if (input.values == nullptr) continue;
      undo_silu<C::kHeadDim>(
          input, job.tile.row_span(C::kPass), {view.warp_row(), job.tile.rows.end}, job.head,
          view.output_tile(after, output).addressable(), view.warp_row() - view.row());
    }
  }
  cute::tma_store_fence();
}

}  // namespace hastu::attention::sm90
