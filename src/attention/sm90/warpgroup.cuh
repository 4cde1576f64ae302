// One computing warpgroup of a Hopper block: 64 rows of each job.
//
// A step has two halves on the tensor cores, the scores and the sums, with the activation between
// them on the ordinary and special-function units. With `overlap` a step's sums are held back and
// run under the next step's activation:
//
//   tensor cores   scores 0            scores 1  sums 0      scores 2  sums 1
//   other units              activate 0          activate 1            activate 2
//
// The gaps are filled by the other warpgroups.
#pragma once

#include "attention/gpu/stored_scores.cuh"
#include "attention/sm90/config.cuh"
#include "attention/sm90/fp8_weights.cuh"
#include "attention/sm90/turns.cuh"
#include "attention/sm90/undo_silu.cuh"

namespace hastu::attention::sm90 {

template <class C>
class Warpgroup {
 public:
  using Stage = RingCursor<C::kStages>;

  // For the job in `slot`, whose streamed tiles start at `stages`.
  __device__ Warpgroup(const typename C::Params& params, typename C::Shared& shared, int index,
                       RingCursor<C::kSlots> slot, Stage stages)
      : params_(params),
        shared_(shared),
        index_(index),
        turns_{index},
        slot_(slot),
        stages_(stages) {}

  // Returns where the next job's tiles start.
  __device__ __forceinline__ Stage run() {
    compute_job();
    write_outputs();
    return stages_;
  }

 private:
  static constexpr Pass kPass = C::kPass;
  static constexpr bool kGradients = C::kSumsGradients;
  using Element = typename C::Element;
  using Output = typename C::Output;
  using ScoreMma = typename C::ScoreMma;
  using OutputMma = typename C::OutputMma;
  using RowsByHeadDim = cute::Shape<cute::_64, cute::Int<C::kHeadDim>>;
  using RowsByColumns = cute::Shape<cute::_64, cute::Int<C::kColumns>>;
  template <class Mma, class Shape>
  using Accumulator = decltype(cute::partition_fragment_C(Mma{}, Shape{}));
  template <class Shape>
  using Operand =
      decltype(cute::make_tensor<Element>(cute::partition_shape_A(OutputMma{}, Shape{})));
  struct Products {
    Accumulator<ScoreMma, RowsByColumns> scores, gradients;
  };

  static constexpr int kOwnBarriers = C::kWarpgroups;  // named barriers, after those of Turns

  __device__ __forceinline__ void compute_job() {
    const int begin = gpu::warp_uniform(share().steps.begin);
    const int end = gpu::warp_uniform(share().steps.end);
    skip_steps(begin);
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) cute::clear(outputs_[output]);
    if constexpr (C::kFp8) fp8_ = {params_, job().tile.sequence, job().head, row_tile(0).input};
    if (begin < end) {
      load_residents();
      if constexpr (C::kReadsSlopes) slopes_.fetch(stored_at(begin));
      if constexpr (C::kReadsStored) {
        run_from_stored(begin, end);
      } else if constexpr (C::kOverlap) {
        run_overlapped(begin, end);
      } else {
        run_in_order(begin, end);
      }
    } else if (C::kOverlap) {
      turns_.skip();
    }
    skip_steps(gpu::warp_uniform(job().walk.count()) - end);
  }

  __device__ __forceinline__ void run_in_order(int step, int end) {
#pragma unroll 1
    for (; step < end; ++step) {
      const Stage stage = take_stages();
      Products products;
      turns_.await();
      queue_scores(stage, products);
      turns_.pass();
      finish_scores<0>(stage, step, products);
      round_weights(step, products);
      turns_.await();
      queue_sums(stage);
      turns_.pass();
      finish_sums(stage);
    }
  }

  __device__ __forceinline__ void run_overlapped(int step, int end) {
    Stage held = take_stages();
    Products first;
    turns_.await();
    queue_scores(held, first);
    turns_.pass();
    finish_scores<0>(held, step, first);
    round_weights(step, first);
#pragma unroll 1
    for (++step; step < end; ++step) {
      const Stage stage = take_stages();
      Products products;
      turns_.await();
      queue_scores(stage, products);
      queue_sums(held);
      turns_.pass();
      finish_scores<1>(stage, step, products);
      finish_sums(held);
      round_weights(step, products);
      held = stage;
    }
    turns_.await();
    queue_sums(held);
    turns_.pass();
    finish_sums(held);
  }

  __device__ __forceinline__ void run_from_stored(int step, int end) {
    static_assert(!C::kOverlap && !C::kTakeTurns && C::kColumns == gpu::GradientStore::kStripKeys);
    const Intervals seen =
        job().tile.reach(kPass, params_.mask, {warp_row(), warp_row() + gpu::kFragmentRows}).some;
#pragma unroll 1
    for (; step < end; ++step) {
      const Stage stage = take_stages();
      shared_.stages.wait_until_filled(stage.next());
      const auto* strip = reinterpret_cast<const uint4*>(streamed(stage.next()).data);
      gpu::load_gradients(strip + threadIdx.x / gpu::kWarpSize * gpu::StoredFragment::kStep,
                          job().walk[step].begin, seen, weights_[0]);
      release(stage.next());
      shared_.stages.wait_until_filled(stage);
      queue_sums(stage);
      finish_sums(stage);
    }
  }

  // A step's two streamed tiles are at `stage` and the next one. Each is awaited before its first
  // product and released after its last.
  __device__ __forceinline__ void queue_scores(Stage stage, Products& products) {
    shared_.stages.wait_until_filled(stage);
    if constexpr (kGradients) shared_.stages.wait_until_filled(stage.next());
    cute::warpgroup_arrive();
    queue_product<ScoreMma>(resident(0), streamed(stage).view(), products.scores, false);
    if constexpr (kGradients) {
      queue_product<ScoreMma>(resident(1), streamed(stage.next()).view(), products.gradients,
                              false);
    }
    cute::warpgroup_commit_batch();
  }

  template <int kLaterBatches>
  __device__ __forceinline__ void finish_scores(Stage stage, int step, Products& products) {
    // Worked out while the product runs.
    const gpu::FragmentPlace place = place_at(step);
    const auto mask = gpu::FragmentMask::at<kPass>(
        place, params_.mask,
        !C::kReadsSlopes && __any_sync(~0U, !share().unmasked.covers(job().walk[step])));

    cute::warpgroup_wait<kLaterBatches>();
    cute::warpgroup_fence_operand(products.scores);
    if constexpr (kGradients) cute::warpgroup_fence_operand(products.gradients);
    if constexpr (!kGradients) release(stage);
    if constexpr (!C::kSumsActivations) release(stage.next());
    if constexpr (C::kFp8) {
      fp8_.activate(mask, products.scores);
    } else if constexpr (C::kStoresSlopes) {
      gpu::activate_and_store_slopes(params_, mask, products.scores, stored_at(step));
    } else if constexpr (C::kReadsSlopes) {
      // As below, a wait keeps ptxas from using the slopes, and so awaiting them, any earlier.
      shared_.stages.wait_until_filled(stage.next());
      slopes_.multiply(products.scores);
      if (step + 1 < share().steps.end) slopes_.fetch(stored_at(step + 1));
    } else {
      gpu::activate<C>(params_, shared_.bias_sums, place, mask, products.scores,
                       products.gradients);
    }
    // Only a pass without dP has yet to wait for its sums' tile. But the wait is a loop, which
    // ptxas moves nothing across; without it, the wait for the held sums rises above the
    // activation.
    if constexpr (!kGradients || C::kOverlap) {
      fence_weights(products);
      shared_.stages.wait_until_filled(kGradients ? stage : stage.next());
    }
  }

  __device__ __forceinline__ void round_weights(int step, const Products& products) {
    if constexpr (C::kFp8) {
      Fp8Weights::round(products.scores, weights_[0]);
    } else {
      gpu::round_fragment(kGradients ? products.gradients : products.scores, weights_[0]);
      if constexpr (C::kOutputs == 2) gpu::round_fragment(products.scores, weights_[1]);
    }
    if constexpr (C::kReadsSlopes) stored_at(step).write(weights_[0]);
  }

  __device__ __forceinline__ void queue_sums(Stage stage) {
    fence_sums();
    cute::warpgroup_arrive();
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      const Stage source = kGradients && output == 0 ? stage : stage.next();
      queue_product<OutputMma>(weights_[output], streamed(source).transposed(), outputs_[output],
                               true);
    }
    cute::warpgroup_commit_batch();
  }

  __device__ __forceinline__ void finish_sums(Stage stage) {
    cute::warpgroup_wait<0>();
    fence_sums();
    if constexpr (kGradients) release(stage);
    if constexpr (C::kSumsActivations) release(stage.next());
  }

  // These keep the compiler from moving its own use of registers across an asynchronous product.
  __device__ __forceinline__ static void fence_weights(Products& products) {
    if constexpr (C::kSumsActivations) cute::warpgroup_fence_operand(products.scores);
    if constexpr (kGradients) cute::warpgroup_fence_operand(products.gradients);
  }
  __device__ __forceinline__ void fence_sums() {
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      auto words = cute::recast<uint32_t>(weights_[output]);
      cute::warpgroup_fence_operand(words);
      cute::warpgroup_fence_operand(outputs_[output]);
    }
  }

  __device__ __forceinline__ void skip_steps(int count) {
#pragma unroll 1
    for (int tile = 0; tile < 2 * count; ++tile) {
      if (!C::kOverlap || tile % 2 == 0) turns_.skip();
      const Stage stage = stages_.take();
      shared_.stages.wait_until_filled(stage);
      release(stage);
    }
  }

  __device__ __forceinline__ void load_residents() {
    if constexpr (C::kResidentInRegisters) {
      const auto load =
          cute::make_tiled_copy_A(cute::Copy_Atom<cute::SM75_U32x4_LDSM_N, Element>{}, ScoreMma{});
      const auto mine = load.get_slice(thread());
#pragma unroll
      for (int operand = 0; operand < C::kResidents; ++operand) {
        cute::copy(load, mine.partition_S(addressable(row_tile(operand).input)),
                   mine.retile_D(residents_[operand]));
      }
    }
  }

  __device__ __forceinline__ decltype(auto) resident(int operand) {
    if constexpr (C::kResidentInRegisters) {
      return (residents_[operand]);
    } else {
      return ScoreMma{}.get_slice(0).partition_fragment_A(row_tile(operand).input.view());
    }
  }

  // The outputs take the place of the resident tiles, where the storer finds them.
  __device__ __forceinline__ void write_outputs() {
    if (gpu::warp_uniform(job().tile.rows.end - row()) > 0) {
      if constexpr (!C::kResidentInRegisters || C::kFp8) {
        cutlass::arch::NamedBarrier::sync(kWarpgroupSize, kOwnBarriers + index_);
      }
      const auto store =
          cute::make_tiled_copy_C(cute::Copy_Atom<cute::SM90_U32x4_STSM_N, Output>{}, OutputMma{});
      const auto mine = store.get_slice(thread());
#pragma unroll
      for (int output = 0; output < C::kOutputs; ++output) {
        auto rounded = cute::make_tensor_like<Output>(outputs_[output]);
        if constexpr (C::kFp8) {
          fp8_.restore(params_, job().tile.sequence, job().head, outputs_[output]);
        }
        gpu::round_fragment(outputs_[output], rounded, C::kFp8 ? 1 : params_.output_scales[output]);
        cute::copy(store, mine.retile_S(rounded),
                   mine.partition_D(addressable(row_tile(output).output)));
      }
      if constexpr (C::kCanUndoSilu) undo_silus();
      cute::tma_store_fence();
    }
    cutlass::arch::ClusterBarrier::arrive(&shared_.computed[slot_.index]);
    shared_.slots.release(slot_);
  }

  __device__ __forceinline__ void undo_silus() {
#pragma unroll 1
    for (int output = 0; output < C::kOutputs; ++output) {
      const gpu::SiluInput& input = params_.before_outputs[output];
      if (input.values == nullptr) continue;
      undo_silu<C::kHeadDim>(input, job().tile.row_span(kPass), {warp_row(), job().tile.rows.end},
                             job().head, addressable(row_tile(output).output), warp_row() - row());
    }
  }

  __device__ __forceinline__ Stage take_stages() {
    const Stage first = stages_.take();
    stages_.take();
    return first;
  }
  // One lane speaks for its warp's products; lanes that read a stage themselves each release it.
  __device__ __forceinline__ void release(Stage stage) {
    if (C::kReadsStored || gpu::lane_index() == 0) shared_.stages.release(stage);
  }

  __device__ __forceinline__ static int thread() {
    return threadIdx.x % kWarpgroupSize;
  }
  __device__ __forceinline__ const typename C::Job& job() const {
    return shared_.jobs[slot_.index];
  }
  __device__ __forceinline__ const Share& share() const {
    return job().shares[index_];
  }
  __device__ __forceinline__ int row() const {
    return job().tile.rows.begin + index_ * kWarpgroupRows;
  }
  __device__ __forceinline__ int warp_row() const {
    return row() + thread() / gpu::kWarpSize * gpu::kFragmentRows;
  }
  __device__ __forceinline__ gpu::FragmentPlace place_at(int step) const {
    return {job().tile, job().head, warp_row(), job().walk[step].begin};
  }
  __device__ __forceinline__ gpu::StoredFragment stored_at(int step) const {
    return {params_.stored, place_at(step)};
  }
  __device__ __forceinline__ auto& streamed(Stage stage) {
    return shared_.streamed[stage.index];
  }
  __device__ __forceinline__ auto& row_tile(int operand) {
    return shared_.resident[slot_.index][index_][operand];
  }
  template <class Tile>
  __device__ __forceinline__ static auto addressable(Tile& tile) {
    return cute::as_position_independent_swizzle_tensor(tile.view());
  }

  const typename C::Params& params_;
  typename C::Shared& shared_;
  const int index_;
  const Turns<C> turns_;
  const RingCursor<C::kSlots> slot_;
  Stage stages_;
  Fp8Weights fp8_;
  gpu::Slopes<C::kColumns> slopes_;

  Operand<RowsByHeadDim> residents_[C::kResidents];  // if they are kept in registers
  Operand<RowsByColumns> weights_[C::kOutputs];      // the activated scores, rounded
  Accumulator<OutputMma, RowsByHeadDim> outputs_[C::kOutputs];
};

// Run by each computing warpgroup.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void compute_jobs(const Passes& passes, typename C::Shared& shared,
                                             int warpgroup) {
  Turns<C>{warpgroup}.begin();
  RingCursor<C::kStages> stages;
  for (RingCursor<C::kSlots> slot;; slot = slot.next()) {
    shared.slots.wait_until_filled(slot);
    const typename C::Job& job = shared.jobs[slot.index];
    if (gpu::warp_uniform(job.head) < 0) break;
    passes.visit(job.tile, [&]<class Own>(Own, const auto& params) {
      stages = Warpgroup<Own>(params, shared, warpgroup, slot, stages).run();
    });
  }
  Turns<C>{warpgroup}.end();
}

}  // namespace hastu::attention::sm90
