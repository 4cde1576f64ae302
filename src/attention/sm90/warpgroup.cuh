// One computing warpgroup of a Hopper block: 64 rows of each job.
//
// A step has two halves on the tensor cores, the scores and the sums, with the activation between
// them on the ordinary and special-function units. Where registers allow, a step's sums are held
// back to overlap the next step's activation:
//
//   tensor cores   scores 0            scores 1  sums 0      scores 2  sums 1
//   other units              activate 0          activate 1            activate 2
//
// A step in parts hides some of its sums, and takes no more registers than one in order:
//
//   tensor cores   scores 0             sums 0a      sums 0b  scores 1
//   other units              activate 0a  activate 0b
//
// The gaps are filled by the other warpgroups.
#pragma once

#include "attention/gpu/stored_scores.cuh"
#include "attention/sm90/epilogue.cuh"

namespace hastu::attention::sm90 {

template <class C>
class Warpgroup {
 public:
  using Stage = RingCursor<C::kStages>;

  // For the job in `slot`, whose streamed tiles start at `stages`.
  __device__ Warpgroup(const typename C::Params& params, typename C::Shared& shared, int index,
                       RingCursor<C::kSlots> slot, Stage stages)
      : params_(params), view_{shared, slot, index}, turns_{index}, stages_(stages) {}

  // Returns where the next job's tiles start.
  __device__ __forceinline__ Stage run() {
    compute_job();
    if (warp_uniform(view_.job().tile.rows.end - view_.row()) > 0) {
      write_outputs<C>(params_, view_, stages_, fp8_, outputs_);
    }
    cutlass::arch::ClusterBarrier::arrive(&view_.shared.computed[view_.slot.index]);
    view_.shared.slots.release(view_.slot);
    return C::kOutputStages > 0 ? stages_.after(C::kOutputStages) : stages_;
  }

 private:
  static constexpr Pass kPass = C::kPass;
  static constexpr bool kGradients = C::kSumsGradients;
  static constexpr int kParts = C::kTiling.parts;
  using Element = typename C::Element;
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
  // A step's two tiles: that of its scores, and that of dP or of its activations' sums.
  struct Stages {
    Stage first, second;
  };

  __device__ __forceinline__ void compute_job() {
    const Share& share = view_.share();
    const int begin = warp_uniform(share.steps.begin);
    const int end = warp_uniform(share.steps.end);
    unmasked_ = {warp_uniform(share.unmasked.begin), warp_uniform(share.unmasked.end)};
    last_step_ = end - 1;
    skip_steps(begin);
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) cute::clear(outputs_[output]);
    if constexpr (C::kFp8) {
      fp8_ = {params_, view_.job().tile.sequence, view_.job().head, view_.row_tile(0)};
    }
    if (begin < end) {
      load_residents();
      if constexpr (C::kReadsStored) {
        run_from_stored(begin, end);
      } else if constexpr (C::kOverlap) {
        run_overlapped(begin, end);
      } else if constexpr (kParts > 1) {
        run_in_parts(begin, end);
      } else {
        run_in_order(begin, end);
      }
    } else {
      view_.release_rows();
      turns_.skip();
    }
    skip_steps(warp_uniform(view_.job().walk.count()) - end);
  }

  __device__ __forceinline__ void run_in_order(int step, int end) {
#pragma unroll 1
    for (; step < end; ++step) {
      const Stages stages = take_stages();
      Products products;
      queue_scores(stages, products);
      finish_scores<0>(stages, step, products);
      round_weights(step, products);
      queue_sums(stages);
      finish_sums(stages);
    }
  }

  __device__ __forceinline__ void run_in_parts(int step, int end) {
    static_assert(!C::kPaired && !C::kBiased && !C::kStoresGradients);
#pragma unroll 1
    for (; step < end; ++step) {
      const Stages stages = take_stages();
      Products products;
      queue_scores(stages, products);
      const gpu::FragmentMask mask = mask_at(step);
      if constexpr (!kGradients) view_.await(stages.second);
      await_scores<0>(stages, step, products);
      mask.apply(products.scores, C::kFp8 ? 0 : params_.masked_score);
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        activate(step, {}, products, part);
        round_weights(step, products, part);
        queue_sums(stages, part);
      }
      finish_sums(stages);
    }
  }

  __device__ __forceinline__ void run_overlapped(int step, int end) {
    static_assert(!kGradients && !C::kPaired && kParts == 1);
    Stages held = take_stages();
    Products first;
    turns_.await();
    queue_scores(held, first);
    turns_.pass();
    finish_scores<0>(held, step, first);
    round_weights(step, first);
#pragma unroll 1
    for (++step; step < end; ++step) {
      const Stages stages = take_stages();
      Products products;
      turns_.await();
      queue_scores(stages, products);
      queue_sums(held);
      turns_.pass();
      finish_scores<1>(stages, step, products);
      finish_sums(held);
      round_weights(step, products);
      held = stages;
    }
    turns_.await();
    queue_sums(held);
    turns_.pass();
    finish_sums(held);
  }

  __device__ __forceinline__ void run_from_stored(int step, int end) {
    static_assert(!C::kOverlap && kParts == 1 && C::kColumns == gpu::GradientStore::kStripKeys);
    const typename C::Job& job = view_.job();
    const int row = view_.warp_row();
    const Intervals seen = job.tile.reach(kPass, params_.mask, {row, row + kFragmentRows}).some;
#pragma unroll 1
    for (; step < end; ++step) {
      const Stages stages = take_stages();
      view_.await(stages.second);
      const auto* strip = reinterpret_cast<const uint4*>(view_.streamed(stages.second).data);
      gpu::load_gradients(strip + threadIdx.x / kWarpSize * gpu::StoredFragment::kStep,
                          job.walk[step].begin, seen, weights_[0]);
      view_.release(stages.second);
      view_.await(stages.first);
      queue_sums(stages);
      finish_sums(stages);
    }
  }

  // Each of a step's tiles is awaited before its first product and released after its last.
  __device__ __forceinline__ void queue_scores(Stages stages, Products& products) {
    view_.await(stages.first);
    if constexpr (kGradients) view_.await(stages.second);
    cute::warpgroup_arrive();
    queue_product<ScoreMma>(resident(0), view_.streamed(stages.first).view(), products.scores,
                            false);
    if constexpr (kGradients) {
      queue_product<ScoreMma>(resident(1), view_.streamed(stages.second).view(), products.gradients,
                              false);
    }
    cute::warpgroup_commit_batch();
  }

  // An unmasked step reads nothing of its job here: ptxas would put that among the products.
  __device__ __forceinline__ gpu::FragmentMask mask_at(int step) const {
    if (C::kReadsSlopes || unmasked_.contains(step)) return {};
    return gpu::FragmentMask::at<kPass>(view_.place_at(step), params_.mask, true);
  }

  template <int kLaterBatches>
  __device__ __forceinline__ void await_scores(Stages stages, int step, Products& products) {
    cute::warpgroup_wait<kLaterBatches>();
    cute::warpgroup_fence_operand(products.scores);
    if constexpr (kGradients) cute::warpgroup_fence_operand(products.gradients);
    if constexpr (!kGradients) view_.release(stages.first);
    if constexpr (!C::kSumsActivations) view_.release(stages.second);
    if (step == last_step_) view_.release_rows();
  }

  template <int kLaterBatches>
  __device__ __forceinline__ void finish_scores(Stages stages, int step, Products& products) {
    // These are got while the product runs.
    const gpu::FragmentMask mask = mask_at(step);
    gpu::Slopes<C::kColumns> slopes;
    if constexpr (C::kReadsSlopes) {
      view_.slopes(stages.first).await();
      slopes.fetch(view_.slopes(stages.first));
      __syncwarp();  // one lane will release their tile for all
    }

    await_scores<kLaterBatches>(stages, step, products);
    if constexpr (C::kStoresSlopes) {
      gpu::activate_and_store_slopes(params_, mask, products.scores, view_.slopes(stages.first));
      view_.slopes(stages.first).publish();
    } else if constexpr (C::kReadsSlopes) {
      slopes.multiply(products.scores);
    } else {
      activate(step, mask, products);
    }
    // Only a pass without dP has yet to wait for its sums' tile. The wait is a loop, which ptxas
    // moves nothing across; without it, the wait for the held sums rises above the activation.
    if constexpr (!kGradients) {
      cute::warpgroup_fence_operand(products.scores);
      view_.await(stages.second);
    }
  }

  __device__ __forceinline__ void activate(int step, gpu::FragmentMask mask, Products& products,
                                           int part = 0) {
    auto scores = part_of(products.scores, part);
    auto gradients = part_of(products.gradients, part);
    if constexpr (C::kFp8) {
      fp8_.activate(mask, scores);
    } else {
      gpu::activate<C>(params_, view_.shared.bias_sums, view_.place_at(step), mask, scores,
                       gradients);
    }
  }

  __device__ __forceinline__ void round_weights(int step, Products& products, int part = 0) {
    const auto scores = part_of(products.scores, part);
    auto first = part_of(weights_[0], part);
    if constexpr (C::kFp8) {
      Fp8Weights::round(scores, first);
    } else {
      gpu::round_fragment(kGradients ? part_of(products.gradients, part) : scores, first);
      if constexpr (C::kOutputs == 2) gpu::round_fragment(scores, part_of(weights_[1], part));
    }
    if constexpr (C::kStoresGradients) {
      gpu::StoredFragment(params_.stored, view_.place_at(step)).write(first);
    }
  }

  __device__ __forceinline__ void queue_sums(Stages stages, int part = 0) {
    fence_weights(part);
    if (part == 0) fence_outputs();
    cute::warpgroup_arrive();
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      const Stage source = kGradients && output == 0 ? stages.first : stages.second;
      queue_product<OutputMma, kParts>(weights_[output], view_.streamed(source).transposed(),
                                       outputs_[output], true, part);
    }
    if (part == kParts - 1) cute::warpgroup_commit_batch();
  }

  __device__ __forceinline__ void finish_sums(Stages stages) {
    cute::warpgroup_wait<0>();
#pragma unroll
    for (int part = 0; part < kParts; ++part) fence_weights(part);
    fence_outputs();
    if constexpr (kGradients) view_.release(stages.first);
    if constexpr (C::kSumsActivations) view_.release(stages.second);
  }

  // These keep the compiler from moving its own use of registers across an asynchronous product.
  __device__ __forceinline__ void fence_weights(int part) {
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      auto words = cute::recast<uint32_t>(part_of(weights_[output], part));
      cute::warpgroup_fence_operand(words);
    }
  }
  __device__ __forceinline__ void fence_outputs() {
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      cute::warpgroup_fence_operand(outputs_[output]);
    }
  }

  // A thread's values in some of a step's columns.
  template <class Fragment>
  __device__ __forceinline__ static auto part_of(Fragment& fragment, int part) {
    constexpr int kValues = C::kColumns / 2 / kParts;
    return cute::make_tensor(fragment.data() + part * kValues, cute::Int<kValues>{});
  }

  __device__ __forceinline__ void skip_steps(int count) {
#pragma unroll 1
    for (int tile = 0; tile < 2 * count; ++tile) {
      if (tile % 2 == 0) turns_.skip();
      const Stage stage = stages_.take();
      view_.await(stage);
      view_.release(stage);
    }
  }

  // The keys' half of a pair takes its scores from dO, which is streamed after Q.
  __device__ __forceinline__ Stages take_stages() {
    const Stage first = stages_.take();
    const Stage second = stages_.take();
    return C::kReadsSlopes ? Stages{second, first} : Stages{first, second};
  }

  __device__ __forceinline__ void load_residents() {
    if constexpr (C::kResidentInRegisters) {
      const auto load =
          cute::make_tiled_copy_A(cute::Copy_Atom<cute::SM75_U32x4_LDSM_N, Element>{}, ScoreMma{});
      const auto mine = load.get_slice(warpgroup_thread());
#pragma unroll
      for (int operand = 0; operand < C::kResidents; ++operand) {
        cute::copy(load, mine.partition_S(view_.row_tile(operand).addressable()),
                   mine.retile_D(residents_[operand]));
      }
    }
  }

  __device__ __forceinline__ decltype(auto) resident(int operand) {
    if constexpr (C::kResidentInRegisters) {
      return (residents_[operand]);
    } else {
      return ScoreMma{}.get_slice(0).partition_fragment_A(view_.row_tile(operand).view());
    }
  }

  const typename C::Params& params_;
  const JobView<C> view_;
  const typename C::Rotation turns_;
  Stage stages_;
  Interval unmasked_;
  int last_step_;
  Fp8Weights fp8_;

  Operand<RowsByHeadDim> residents_[C::kResidents];  // if they are kept in registers
  Operand<RowsByColumns> weights_[C::kOutputs];      // the activated scores, rounded
  Accumulator<OutputMma, RowsByHeadDim> outputs_[C::kOutputs];
};

// Run by each computing warpgroup.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void compute_jobs(const Passes& passes, typename C::Shared& shared,
                                             int warpgroup) {
  typename C::Rotation{warpgroup}.begin();
  RingCursor<C::kStages> stages;
  for (RingCursor<C::kSlots> slot;; slot = slot.next()) {
    shared.slots.wait_until_filled(slot);
    const typename C::Job& job = shared.jobs[slot.index];
    if (warp_uniform(job.head) < 0) break;
    passes.visit(job.tile, [&]<class Own>(Own, const auto& params) {
      if constexpr (!Own::kPaired) {
        stages = Warpgroup<Own>(params, shared, warpgroup, slot, stages).run();
      } else if (warpgroup == 0) {
        stages = Warpgroup<ValuesHalf<Own>>(params, shared, 0, slot, stages).run();
      } else {
        stages = Warpgroup<KeysHalf<Own>>(params, shared, 1, slot, stages).run();
      }
    });
  }
  typename C::Rotation{warpgroup}.end();
}

}  // namespace hastu::attention::sm90
