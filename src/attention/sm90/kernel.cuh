// The Hopper kernel, for each pass of gpu/pass.h. Comments name the forward pass's tensors; that
// file's table gives the backward passes'. The kernel is persistent and warp-specialised, and its
// three roles meet only through two pipelines in shared memory:
//
//            work pipeline: a slot holds a work tile's description and Q, and later its O
//              +-------------------------+------------------------+
//              |                         v                        v
//   global -> producer warp      consumer warpgroups -------> store warp -> global
//              |   (TMA)                 ^     (wgmma)                (TMA)
//              +-------------------------+
//            stream pipeline: a stage holds one tile of K or of V
//
// The pipelines run on across work tiles, so the next one's loads and the last one's stores overlap
// the main loop. Past head dimension 128 the slots share one copy of Q, and O leaves through stages
// of the stream pipeline, so that Q is free after the last QK GEMM.
//
// The file follows the data: producer, consumer, store warp, and then the kernel that starts them.
#pragma once

#include <cutlass/arch/reg_reconfig.h>

#include "attention/gpu/ds_workspace.cuh"
#include "attention/gpu/schedule.h"
#include "attention/gpu/traits.cuh"
#include "attention/sm90/config.cuh"
#include "attention/sm90/fp8_activation.cuh"
#include "attention/sm90/silu_backward.cuh"
#include "attention/sm90/static_scheduler.cuh"

namespace hastu::attention::sm90 {

// ---- Producer: one warp, which takes work tiles, and of which one lane issues the TMA loads.

// Calls visit(index, address) for each 64 rows of the work tile.
template <class C, class Visitor>
__device__ __forceinline__ void for_each_row_tile(const typename C::Work& work, int head,
                                                  Visitor visit) {
#pragma unroll 1
  for (int row = work.tile.rows.begin, index = 0; row < work.tile.rows.end;
       row += kWarpgroupRows, ++index) {
    visit(index, TileAddress{work.tile.row_span(C::kPass), row, head});
  }
}

// Split-KV: keeps only the steps of the split that `work.head` stands for. See gpu/split_kv.h.
template <class C>
__device__ __forceinline__ void restrict_to_split(const typename C::Params& params,
                                                  typename C::Work& work) {
  const int lane = lane_index();
  __syncwarp();  // another lane has written the work
  const int split = work.head / params.input_heads;
  const Interval own = work.walk.steps_of_split(split, params.splits);
  __syncwarp();
  if (lane < C::kWarpgroups) {
    const auto cut = [&](Interval steps) {
      const Interval kept = steps.clipped_to(own);
      return kept.empty() ? Interval{} : Interval{kept.begin - own.begin, kept.end - own.begin};
    };
    work.consumers[lane] = {cut(work.consumers[lane].seen), cut(work.consumers[lane].unmasked)};
  } else if (lane == C::kWarpgroups) {
    work.walk = work.walk.cut_to(own);
    work.input_head = work.head - split * params.input_heads;
  }
}

// Acquires a slot and writes the work tile's description to it. Lane w applies the mask to the rows
// of consumer w, and the next lane to all of the rows.
template <class C>
__device__ __forceinline__ void publish_work(const typename C::Params& params,
                                             typename C::Shared& shared,
                                             PipelineState<C::kSlots> slot,
                                             const gpu::WorkTile& tile, int head) {
  const int lane = lane_index();
  // Each lane copies one word of the tile, since this warp has few registers.
  constexpr int kTileWords = sizeof(tile) / sizeof(int);
  const int word = reinterpret_cast<const int*>(&tile)[lane % kTileWords];
  const int row = tile.rows.begin + lane * kWarpgroupRows;
  const Reach reach = tile.reach(C::kPass, params.mask,
                                 C::kTiling.row_tiles() > 1 && lane < C::kWarpgroups
                                     ? Interval{row, row + kWarpgroupRows}
                                     : tile.rows);

  typename C::Work& work = shared.work[slot.index];
  shared.work_pipeline.producer_acquire(slot);
  __syncwarp();  // every lane has finished with the slot's previous contents
  if (lane < kTileWords) reinterpret_cast<int*>(&work.tile)[lane] = word;
  if constexpr (C::kTiling.row_tiles() == 1) {  // every lane has the reach of all the rows
    const TileWalk<C::kColumns> walk(reach.some);
    if (lane == 0) {
      work.head = head;
      work.walk = walk;
      for (Steps& consumer : work.consumers) {
        consumer = {{0, walk.count()}, walk.steps_of(reach).unmasked};
      }
    }
  } else {
    if (lane == C::kWarpgroups) {
      work.head = head;
      work.walk = TileWalk<C::kColumns>(reach.some);
    }
    __syncwarp();
    if (lane < C::kWarpgroups) work.consumers[lane] = work.walk.steps_of(reach);
  }
  if constexpr (C::kPaged) restrict_to_split<C>(params, work);
  shared.work_pipeline.producer_commit(slot);
  __syncwarp();
}

// Loads Q. Its arrival completes the slot's full barrier.
template <class C>
__device__ __forceinline__ void load_residents(const typename C::Params& params,
                                               typename C::Shared& shared,
                                               PipelineState<C::kSlots> slot) {
  const typename C::Work& work = shared.work[slot.index];
  if constexpr (C::kReadsDs) {
    shared.work_pipeline.producer_expect(slot, 0);
  } else {
    // With two slots, a slot's index is also the phase of the one-stage resident pipeline.
    if constexpr (C::kSlotsShareResidents) {
      shared.resident_pipeline.producer_acquire({0, uint32_t(slot.index)});
    }
    const int row_tiles = ceil_div(work.tile.rows.end - work.tile.rows.begin, kWarpgroupRows);
    uint64_t* full = shared.work_pipeline.producer_expect(
        slot, row_tiles * C::kResidents * C::RowTensor::kTileBytes);
    const int head = params.resident_head(C::kPass, C::kPaged ? work.input_head : work.head);
    for_each_row_tile<C>(work, head, [&](int row_tile, TileAddress rows) {
#pragma unroll
      for (int operand = 0; operand < C::kResidents; ++operand) {
        params.resident[operand].load(
            rows, C::Layout::resident_tile(shared, slot, row_tile, operand).data, full);
      }
    });
  }
}

// Loads a published work tile's Q, and then its K and V step by step. On the way it calls claim()
// once, for the index of the next work tile, and returns that.
template <class C, class Claim>
__device__ __forceinline__ uint32_t load_work(const typename C::Params& params,
                                              typename C::Shared& shared,
                                              PipelineState<C::kSlots> slot,
                                              PipelineState<C::kStages>& stages, Claim claim) {
  // The claim comes this many steps before the last load: early enough to hide the atomic's
  // latency, and late enough that work goes to the block that will be free first.
  constexpr int kClaimAhead = 2;
  const typename C::Work& work = shared.work[slot.index];
  const int steps = warp_uniform(work.walk.count());
  uint32_t claimed = steps <= kClaimAhead ? claim() : 0;
  if (cute::elect_one_sync()) load_residents<C>(params, shared, slot);
  [[maybe_unused]] gpu::Chunk ahead;
  const auto columns_at = [&](int step) {
    if constexpr (C::kPaged) {
      return params.streamed[0].find(work.tile, work.walk, step, ahead);
    } else {
      return work.walk[step].begin;
    }
  };
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (step > 0 && step == steps - kClaimAhead) claimed = claim();
    const auto columns = columns_at(step);
#pragma unroll(C::kPaged ? 1 : 2)  // which would take a paged kernel too many registers
    for (const auto& source : params.streamed) {
      const auto stage = stages.take();
      shared.stream_pipeline.producer_acquire(stage);
      if (cute::elect_one_sync()) {
        source.load(work.tile, columns, C::kPaged ? work.input_head : work.head,
                    shared.streamed[stage.index].input.data,
                    shared.stream_pipeline.producer_expect(stage, source.bytes(work.tile)));
      }
    }
  }
  // The stages that O leaves through go to the consumers empty.
#pragma unroll
  for (int tile = 0; tile < C::kOutputStages; ++tile) {
    const auto stage = stages.take();
    shared.stream_pipeline.producer_acquire(stage);
    if (cute::elect_one_sync()) shared.stream_pipeline.producer_expect(stage, 0);
  }
  return claimed;
}

template <class C>
struct ProducerState {
  PipelineState<C::kSlots> slot;
  PipelineState<C::kStages> stages;
};

template <class Passes, class Claim, class C = typename Passes::C>
__device__ __forceinline__ uint32_t produce_work(const Passes& passes, typename C::Shared& shared,
                                                 ProducerState<C>& state, const gpu::WorkTile& tile,
                                                 int head, Claim claim) {
  uint32_t claimed;
  passes.visit(tile, [&]<class Own>(Own, const auto& params) {
    publish_work<Own>(params, shared, state.slot, tile, head);
    claimed = warp_uniform(load_work<Own>(params, shared, state.slot, state.stages, claim));
  });
  state.slot = state.slot.next();
  return claimed;
}

// Dynamic scheduling: after its first, a block takes each entry of the work list with an atomic.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void produce_dynamic(const Passes& passes, typename C::Shared& shared,
                                                ProducerState<C>& state) {
  const gpu::TileList& list = passes.first.list;
  const int heads = passes.first.heads;
  const uint32_t total = warp_uniform(*list.count * heads);
  const auto claim = [&] { return lane_index() == 0 ? atomicInc(list.claimed, total - 1) : 0; };
  for (uint32_t index = blockIdx.x; index < total;) {
    index = gridDim.x +
            produce_work(passes, shared, state, list.tiles[index / heads], index % heads, claim);
  }
}

// Static scheduling, with no list and no counter. Tiles get shorter, so every other wave takes them
// in the reverse order of the blocks, which evens out the blocks' totals.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void produce_static(const Passes& passes, typename C::Shared& shared,
                                               ProducerState<C>& state) {
  const gpu::Batch& batch = passes.first.batch;
  const uint32_t heads = passes.first.heads;
  const StaticTileScheduler<C::kTiling.rows()> tiles(batch);
  for (uint32_t wave = 0;; ++wave) {
    const uint32_t index =
        wave * gridDim.x + (wave % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
    const int tile_index = index / heads;
    if (tile_index >= tiles.count()) return;
    const gpu::WorkTile tile = tiles.at(batch, tile_index);
    if (tile.rows.empty()) continue;
    if (lane_index() == 0) gpu::store_tile(tile, &shared.static_tile);
    __syncwarp();
    produce_work(passes, shared, state, shared.static_tile, index % heads, [] { return 0U; });
  }
}

// Runs as far ahead as the pipelines allow, and ends with a slot that tells the others to stop.
template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void run_producer(const Passes& passes, typename C::Shared& shared) {
  ProducerState<C> state;
  if (C::kCanScheduleStatically && passes.first.static_schedule) {
    if constexpr (C::kCanScheduleStatically) produce_static(passes, shared, state);
  } else {
    produce_dynamic(passes, shared, state);
  }
  const auto slot = state.slot;
  shared.work_pipeline.producer_acquire(slot);
  __syncwarp();
  if (cute::elect_one_sync()) {
    shared.work[slot.index].head = -1;
    shared.work_pipeline.producer_expect(slot, 0);
  }
  shared.work_pipeline.producer_commit(slot);
}

// ---- Consumers: warpgroups that each compute 64 rows of every work tile.

// A work tile as one consumer sees it: its rows, its steps, and its tiles in shared memory.
template <class C>
struct ConsumerView {
  using Stage = PipelineState<C::kStages>;

  // Named barriers: first those of the ping-pong, then one for each consumer's epilogue, then
  // those of the DerivativeExchange.
  static constexpr int kEpilogueBarriers = C::kWarpgroups;
  static constexpr int kDerivativeBarriers = 2 * C::kWarpgroups;

  typename C::Shared& shared;
  PipelineState<C::kSlots> slot;
  int warpgroup;

  __device__ __forceinline__ const typename C::Work& work() const {
    return shared.work[slot.index];
  }
  __device__ __forceinline__ const Steps& steps() const { return work().consumers[warpgroup]; }

  // Which 64 rows of the work tile it has, and the first of them.
  __device__ __forceinline__ int row_tile() const { return C::kPaired ? 0 : warpgroup; }
  __device__ __forceinline__ int row() const {
    return work().tile.rows.begin + row_tile() * kWarpgroupRows;
  }
  __device__ __forceinline__ int warp_row() const {
    return row() + warpgroup_thread() / kWarpSize * kFragmentRows;
  }
  __device__ __forceinline__ gpu::FragmentPlace place_at(int step) const {
    const int head = C::kPaged ? work().input_head : work().head;
    return {work().tile, head, warp_row(), work().walk[step].begin};
  }

  __device__ __forceinline__ auto& resident(int operand) const {
    return C::Layout::resident_tile(shared, slot, row_tile(), C::kFirstResident + operand);
  }
  __device__ __forceinline__ auto& streamed(Stage stage) const {
    return shared.streamed[stage.index].input;
  }
  // `stage` is either of the step's two.
  __device__ __forceinline__ DerivativeExchange<C::kColumns> derivatives(Stage stage) const {
    return {shared.derivatives[stage.index / 2], kDerivativeBarriers + stage.index / 2};
  }
  // `after` is the first stage after those that the work tile streams.
  __device__ __forceinline__ auto& output_tile(Stage after, int output) const {
    return C::Layout::output_tile(shared, slot, after, row_tile(), C::kFirstOutput + output);
  }

  __device__ __forceinline__ void wait(Stage stage) const {
    shared.stream_pipeline.consumer_wait(stage);
  }
  // After wgmma, one lane releases for its warp. Lanes that load dS themselves each release.
  __device__ __forceinline__ void release(Stage stage) const {
    if (C::kReadsDs || lane_index() == 0) shared.stream_pipeline.consumer_release(stage);
  }
  __device__ __forceinline__ void release_residents() const {
    if (C::kSlotsShareResidents && lane_index() == 0) shared.resident_pipeline.consumer_release({});
  }
};

// One consumer's work on one work tile: a main loop, and the epilogue.
//
// A step is a QK GEMM and a PV GEMM on the tensor cores, with the activation between them on the
// FMA and special-function units. gpu/tilings.h chooses how the three overlap within a warpgroup.
// The other warpgroups fill the gaps that remain.
template <class C>
class Consumer {
 public:
  using Stage = PipelineState<C::kStages>;

  // For the work tile in `slot`, whose streamed tiles start at `stages`.
  __device__ Consumer(const typename C::Params& params, typename C::Shared& shared, int warpgroup,
                      PipelineState<C::kSlots> slot, Stage stages)
      : params_(params), view_{shared, slot, warpgroup}, ping_pong_{warpgroup}, stages_(stages) {}

  // Returns the stage at which the next work tile starts.
  __device__ __forceinline__ Stage run() {
    mainloop();
    if (warp_uniform(view_.work().tile.rows.end - view_.row()) > 0) {
      epilogue(params_, view_, stages_, fp8_, accumulators_);
    }
    cutlass::arch::ClusterBarrier::arrive(&view_.shared.outputs_ready[view_.slot.index]);
    view_.shared.work_pipeline.consumer_release(view_.slot);
    return C::kOutputStages > 0 ? stages_.advanced(C::kOutputStages) : stages_;
  }

 private:
  static constexpr Pass kPass = C::kPass;
  static constexpr bool kWithDp = C::kAccumulatesDs;  // the QK GEMM makes dP as well as S
  static constexpr int kSlices = C::kTiling.slices;
  using Element = typename C::Element;
  using QkMma = typename C::QkMma;
  using PvMma = typename C::PvMma;
  using RowsByHeadDim = cute::Shape<cute::_64, cute::Int<C::kHeadDim>>;
  using RowsByColumns = cute::Shape<cute::_64, cute::Int<C::kColumns>>;
  template <class Mma, class Shape>
  using Accumulator = decltype(cute::partition_fragment_C(Mma{}, Shape{}));
  template <class Shape>
  using OperandA = decltype(cute::make_tensor<Element>(cute::partition_shape_A(PvMma{}, Shape{})));
  using OutputAccumulators = Accumulator<PvMma, RowsByHeadDim>[C::kOutputs];
  // The QK GEMM's accumulators. The activation turns them into P and dS in place.
  struct Scores {
    Accumulator<QkMma, RowsByColumns> s, dp;
  };
  // A step's two streamed tiles. S is made from `k`; `v` makes dP, and is what P multiplies.
  struct Stages {
    Stage k, v;
  };

  __device__ __forceinline__ void mainloop() {
    const Steps& own = view_.steps();
    const int begin = warp_uniform(own.seen.begin);
    const int end = warp_uniform(own.seen.end);
    unmasked_ = {warp_uniform(own.unmasked.begin), warp_uniform(own.unmasked.end)};
    last_step_ = end - 1;
    skip_steps(begin);
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) cute::clear(accumulators_[output]);
    if constexpr (C::kFp8) {
      fp8_ = {params_, view_.work().tile.sequence, view_.work().head, view_.resident(0)};
    }
    if (begin < end) {
      copy_residents_to_registers();
      if constexpr (C::kReadsDs) {
        mainloop_stored_ds(begin, end);
      } else if constexpr (C::kOverlap) {
        mainloop_overlapped(begin, end);
      } else if constexpr (kSlices > 1) {
        mainloop_sliced(begin, end);
      } else {
        mainloop_serial(begin, end);
      }
    } else {
      view_.release_residents();
      ping_pong_.skip_turn();
    }
    skip_steps(warp_uniform(view_.work().walk.count()) - end);
  }

  // No overlap, and the fewest registers.
  __device__ __forceinline__ void mainloop_serial(int step, int end) {
#pragma unroll 1
    for (; step < end; ++step) {
      const Stages stages = take_stages();
      Scores scores;
      issue_qk_gemm(stages, scores);
      wait_qk_and_activate<0>(stages, step, scores);
      convert_to_operands(step, scores);
      issue_pv_gemm(stages);
      wait_pv_gemm(stages);
    }
  }

  // The columns are cut into slices, and one slice's PV GEMM overlaps the next one's activation.
  // That takes no more registers than the serial loop:
  //
  //   tensor cores   QK 0                PV 0a          PV 0b   QK 1
  //   other units          activate 0a   activate 0b
  __device__ __forceinline__ void mainloop_sliced(int step, int end) {
    static_assert(!C::kPaired && !C::kBiased);
#pragma unroll 1
    for (; step < end; ++step) {
      const Stages stages = take_stages();
      Scores scores;
      issue_qk_gemm(stages, scores);
      const gpu::FragmentMask mask = mask_at(step);
      if constexpr (!kWithDp) view_.wait(stages.v);
      wait_qk_gemm<0>(stages, step, scores);
      mask.apply(scores.s, C::kFp8 ? 0 : params_.masked_score);
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) {
        activate_slice(scores, slice);
        convert_to_operands(step, scores, slice);
        issue_pv_gemm(stages, slice);
      }
      wait_pv_gemm(stages);
    }
  }

  // FlashAttention-3's schedule. A step's PV GEMM is delayed to overlap the next step's activation,
  // and the warpgroups issue their GEMMs in ping-pong order:
  //
  //   tensor cores   QK 0               QK 1   PV 0         QK 2   PV 1
  //   other units          activate 0          activate 1          activate 2
  __device__ __forceinline__ void mainloop_overlapped(int step, int end) {
    static_assert(!kWithDp && !C::kPaired && kSlices == 1);
    Stages previous = take_stages();
    Scores first;
    ping_pong_.wait_turn();
    issue_qk_gemm(previous, first);
    ping_pong_.pass_turn();
    wait_qk_and_activate<0>(previous, step, first);
    convert_to_operands(step, first);
#pragma unroll 1
    for (++step; step < end; ++step) {
      const Stages stages = take_stages();
      Scores scores;
      ping_pong_.wait_turn();
      issue_qk_gemm(stages, scores);
      issue_pv_gemm(previous);
      ping_pong_.pass_turn();
      wait_qk_and_activate<1>(stages, step, scores);
      wait_pv_gemm(previous);
      convert_to_operands(step, scores);
      previous = stages;
    }
    ping_pong_.wait_turn();
    issue_pv_gemm(previous);
    ping_pong_.pass_turn();
    wait_pv_gemm(previous);
  }

  // The stored dQ pass has no QK GEMM: dS arrives in the stage that would hold V.
  __device__ __forceinline__ void mainloop_stored_ds(int step, int end) {
    static_assert(!C::kOverlap && kSlices == 1 && C::kColumns == gpu::DsWorkspace::kStripKeys);
    const typename C::Work& work = view_.work();
    const int row = view_.warp_row();
    const Intervals seen = work.tile.reach(kPass, params_.mask, {row, row + kFragmentRows}).some;
#pragma unroll 1
    for (; step < end; ++step) {
      const Stages stages = take_stages();
      view_.wait(stages.v);
      const auto* strip = reinterpret_cast<const uint4*>(view_.streamed(stages.v).data);
      gpu::load_ds(strip + threadIdx.x / kWarpSize * gpu::StoredFragment::kStep,
                   work.walk[step].begin, seen, operands_[0]);
      view_.release(stages.v);
      view_.wait(stages.k);
      issue_pv_gemm(stages);
      wait_pv_gemm(stages);
    }
  }

  // The pieces of a step follow, in order. Each stage is waited for before the first GEMM that
  // reads it, and released after the last.

  // DkRole's QK GEMM makes dP from dO, which the producer streams second.
  __device__ __forceinline__ Stages take_stages() {
    const Stage first = stages_.take();
    const Stage second = stages_.take();
    return C::kReadsDerivatives ? Stages{second, first} : Stages{first, second};
  }

  __device__ __forceinline__ void issue_qk_gemm(Stages stages, Scores& scores) {
    view_.wait(stages.k);
    if constexpr (kWithDp) view_.wait(stages.v);
    cute::warpgroup_arrive();
    issue_wgmma<QkMma>(resident(0), view_.streamed(stages.k).view(), scores.s, false);
    if constexpr (kWithDp) {
      issue_wgmma<QkMma>(resident(1), view_.streamed(stages.v).view(), scores.dp, false);
    }
    cute::warpgroup_commit_batch();
  }

  // An unmasked step must not read the work tile here: ptxas would put those loads between the
  // wgmmas.
  __device__ __forceinline__ gpu::FragmentMask mask_at(int step) const {
    if (C::kReadsDerivatives || unmasked_.contains(step)) return {};
    return gpu::FragmentMask::at<kPass, C::kColumns>(view_.place_at(step), params_);
  }

  // kPending batches of wgmmas were committed after the QK GEMM's, and may stay in flight.
  template <int kPending>
  __device__ __forceinline__ void wait_qk_gemm(Stages stages, int step, Scores& scores) {
    cute::warpgroup_wait<kPending>();
    cute::warpgroup_fence_operand(scores.s);
    if constexpr (kWithDp) cute::warpgroup_fence_operand(scores.dp);
    if constexpr (!kWithDp) view_.release(stages.k);
    if constexpr (!C::kAccumulatesP) view_.release(stages.v);
    if (step == last_step_) view_.release_residents();
  }

  template <int kPending>
  __device__ __forceinline__ void wait_qk_and_activate(Stages stages, int step, Scores& scores) {
    // The mask, the bias and the derivatives are prepared while the GEMM runs.
    static_assert(!C::kFp8);
    const gpu::FragmentMask mask = mask_at(step);
    gpu::Activation<C, C::kColumns> activation(params_, view_.place_at(step), mask);
    gpu::SiluDerivatives<C::kColumns> derivatives;
    if constexpr (C::kReadsDerivatives) {
      view_.derivatives(stages.k).wait();
      derivatives.fetch(view_.derivatives(stages.k));
      __syncwarp();  // one lane will release the stages, and with them this tile, for the warp
    }

    wait_qk_gemm<kPending>(stages, step, scores);
    if constexpr (C::kStoresDerivatives) {
      gpu::activate_and_store_derivatives(params_, mask, scores.s, view_.derivatives(stages.k));
      view_.derivatives(stages.k).arrive();
    } else if constexpr (C::kReadsDerivatives) {
      derivatives.multiply(scores.s);
    } else {
      auto s = slice_of(scores.s, 0);
      auto dp = slice_of(scores.dp, 0);
      activation.apply(params_, view_.shared.bias, s, dp);
    }
    // A pass without dP has not yet waited for V. That wait is a spin loop, which ptxas moves
    // nothing across; without it here, ptxas hoists the wait for the previous step's PV GEMM above
    // the activation, and the overlap is lost.
    if constexpr (!kWithDp) {
      cute::warpgroup_fence_operand(scores.s);
      view_.wait(stages.v);
    }
  }

  // For scores that are already masked.
  __device__ __forceinline__ void activate_slice(Scores& scores, int slice) {
    auto s = slice_of(scores.s, slice);
    auto dp = slice_of(scores.dp, slice);
    if constexpr (C::kFp8) {
      fp8_.activate({}, s);
    } else {
      gpu::apply_silu<C>(params_, s, dp);
    }
  }

  // Rounds P and dS to the PV GEMM's A operands.
  __device__ __forceinline__ void convert_to_operands(int step, Scores& scores, int slice = 0) {
    const auto p = slice_of(scores.s, slice);
    auto first = slice_of(operands_[0], slice);
    if constexpr (C::kFp8) {
      Fp8Activation::round(p, first);
    } else {
      gpu::round_fragment(kWithDp ? slice_of(scores.dp, slice) : p, first);
      if constexpr (C::kOutputs == 2) gpu::round_fragment(p, slice_of(operands_[1], slice));
    }
    if constexpr (C::kStoresDs) {
      gpu::StoredFragment(params_.stored, view_.place_at(step)).write(first, slice);
    }
  }

  __device__ __forceinline__ void issue_pv_gemm(Stages stages, int slice = 0) {
    fence_operands(slice);
    if (slice == 0) fence_accumulators();
    cute::warpgroup_arrive();
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      const Stage source = kWithDp && output == 0 ? stages.k : stages.v;
      issue_wgmma<PvMma, kSlices>(operands_[output], view_.streamed(source).transposed(),
                                  accumulators_[output], true, slice);
    }
    if (slice == kSlices - 1) cute::warpgroup_commit_batch();
  }

  __device__ __forceinline__ void wait_pv_gemm(Stages stages) {
    cute::warpgroup_wait<0>();
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) fence_operands(slice);
    fence_accumulators();
    if constexpr (kWithDp) view_.release(stages.k);
    if constexpr (C::kAccumulatesP) view_.release(stages.v);
  }

  // Scales and rounds the accumulators, and stages them in shared memory for the store warp.
  // `after` is the first stage after those that the work tile has streamed.
  __device__ __forceinline__ static void epilogue(const typename C::Params& params,
                                                  ConsumerView<C> view, Stage after,
                                                  const Fp8Activation& fp8,
                                                  OutputAccumulators& accumulators) {
    using Output = typename C::Output;
    const typename C::Work& work = view.work();
    if constexpr (C::kOutputStages > 0) {
      view.wait(after.advanced(C::kOutputStages - 1));
    } else if constexpr (!C::kResidentInRegisters || C::kFp8) {
      // O overwrites Q, which the warpgroup's other warps may still be reading.
      cutlass::arch::NamedBarrier::sync(kWarpgroupSize, view.kEpilogueBarriers + view.warpgroup);
    }

    const auto store =
        cute::make_tiled_copy_C(cute::Copy_Atom<cute::SM90_U32x4_STSM_N, Output>{}, PvMma{});
    const auto mine = store.get_slice(warpgroup_thread());
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      auto rounded = cute::make_tensor_like<Output>(accumulators[output]);
      if constexpr (C::kFp8)
        fp8.rescale(params, work.tile.sequence, work.head, accumulators[output]);
      gpu::round_fragment(accumulators[output], rounded,
                          C::kFp8 ? 1 : params.output_scales[C::kFirstOutput + output]);
      cute::copy(store, mine.retile_S(rounded),
                 mine.partition_D(view.output_tile(after, output).addressable()));
    }

    if constexpr (C::kCanFuseSiluBackward) {
#pragma unroll 1
      for (int output = 0; output < C::kOutputs; ++output) {
        const gpu::SiluInput& input = params.preactivations[C::kFirstOutput + output];
        if (input.values == nullptr) continue;
        silu_backward<C::kHeadDim>(
            input, work.tile.row_span(C::kPass), {view.warp_row(), work.tile.rows.end}, work.head,
            view.output_tile(after, output).addressable(), view.warp_row() - view.row());
      }
    }
    cute::tma_store_fence();
  }

  // Releases the stages of steps that only other consumers need, and keeps the ping-pong going.
  __device__ __forceinline__ void skip_steps(int count) {
#pragma unroll 1
    for (int tile = 0; tile < 2 * count; ++tile) {
      if (tile % 2 == 0) ping_pong_.skip_turn();
      const Stage stage = stages_.take();
      view_.wait(stage);
      view_.release(stage);
    }
  }

  __device__ __forceinline__ void copy_residents_to_registers() {
    if constexpr (C::kResidentInRegisters) {
      const auto load =
          cute::make_tiled_copy_A(cute::Copy_Atom<cute::SM75_U32x4_LDSM_N, Element>{}, QkMma{});
      const auto mine = load.get_slice(warpgroup_thread());
#pragma unroll
      for (int operand = 0; operand < C::kResidents; ++operand) {
        cute::copy(load, mine.partition_S(view_.resident(operand).addressable()),
                   mine.retile_D(residents_[operand]));
      }
    }
  }

  // An A operand of the QK GEMM: registers, or a descriptor of shared memory.
  __device__ __forceinline__ decltype(auto) resident(int operand) {
    if constexpr (C::kResidentInRegisters) {
      return (residents_[operand]);
    } else {
      return QkMma{}.get_slice(0).partition_fragment_A(view_.resident(operand).view());
    }
  }

  // These keep the compiler from moving its own use of registers across an asynchronous wgmma.
  __device__ __forceinline__ void fence_operands(int slice) {
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      auto words = cute::recast<uint32_t>(slice_of(operands_[output], slice));
      cute::warpgroup_fence_operand(words);
    }
  }
  __device__ __forceinline__ void fence_accumulators() {
#pragma unroll
    for (int output = 0; output < C::kOutputs; ++output) {
      cute::warpgroup_fence_operand(accumulators_[output]);
    }
  }

  // A thread's values in one slice of a step's columns.
  template <class Fragment>
  __device__ __forceinline__ static auto slice_of(Fragment& fragment, int slice) {
    constexpr int kValues = C::kColumns / 2 / kSlices;
    return cute::make_tensor(fragment.data() + slice * kValues, cute::Int<kValues>{});
  }

  const typename C::Params& params_;
  const ConsumerView<C> view_;
  const typename C::PingPongBarrier ping_pong_;
  Stage stages_;
  Interval unmasked_;
  int last_step_;
  Fp8Activation fp8_;

  OperandA<RowsByHeadDim> residents_[C::kResidents];  // if they are kept in registers
  OperandA<RowsByColumns> operands_[C::kOutputs];     // P, dS, or dS and then P
  OutputAccumulators accumulators_;
};

template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void run_consumer(const Passes& passes, typename C::Shared& shared,
                                             int warpgroup) {
  typename C::PingPongBarrier{warpgroup}.begin();
  PipelineState<C::kStages> stages;
  for (PipelineState<C::kSlots> slot;; slot = slot.next()) {
    shared.work_pipeline.consumer_wait(slot);
    const typename C::Work& work = shared.work[slot.index];
    if (warp_uniform(work.head) < 0) break;
    passes.visit(work.tile, [&]<class Own>(Own, const auto& params) {
      if constexpr (!Own::kPaired) {
        stages = Consumer<Own>(params, shared, warpgroup, slot, stages).run();
      } else if (warpgroup == 0) {
        stages = Consumer<DvRole<Own>>(params, shared, 0, slot, stages).run();
      } else {
        stages = Consumer<DkRole<Own>>(params, shared, 1, slot, stages).run();
      }
    });
  }
  typename C::PingPongBarrier{warpgroup}.end();
}

// ---- Store warp: one thread, which stores each work tile's O by TMA and then frees its memory.

template <class Passes, class C = typename Passes::C>
__device__ __forceinline__ void run_store_warp(const Passes& passes, typename C::Shared& shared) {
  PipelineState<C::kStages> stages;
  for (PipelineState<C::kSlots> slot;; slot = slot.next()) {
    shared.work_pipeline.consumer_wait(slot);
    const typename C::Work& work = shared.work[slot.index];
    if (work.head < 0) return;
    stages = stages.advanced(2 * work.walk.count());
    cutlass::arch::ClusterBarrier::wait(&shared.outputs_ready[slot.index], slot.phase);
    passes.visit(work.tile, [&]<class Own>(Own, const auto& params) {
      for_each_row_tile<Own>(work, work.head, [&](int row_tile, TileAddress rows) {
#pragma unroll
        for (int output = 0; output < Own::kOutputs; ++output) {
          params.outputs[output].store(
              Own::Layout::output_tile(shared, slot, stages, row_tile, output).data, rows);
        }
      });
    });
    cute::tma_store_arrive();
    cute::tma_store_wait<0>();
#pragma unroll
    for (int tile = 0; tile < C::kOutputStages; ++tile) {
      shared.stream_pipeline.consumer_release(stages.take(), C::kReleasesPerStage);
    }
    shared.work_pipeline.consumer_release(slot);
  }
}

// ---- The kernel, and its launch.

template <class Passes, class C = typename Passes::C>
__global__ void __launch_bounds__(C::kThreads, C::kBlocksPerSm)
    attention_pass(const __grid_constant__ Passes passes) {
  const gpu::PassParams& params = passes.first;
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename C::Shared*>(shared_bytes);
  constexpr int kConsumerThreads = C::kWarpgroups * kWarpgroupSize;
  constexpr int kBiasBarrier = 2 * C::kWarpgroups;  // after the ping-pong's and the epilogue's
  const int warp = warp_uniform(threadIdx.x / kWarpSize);

  if (threadIdx.x == 0) {
    // The whole producer warp commits a slot. The consumers and the store warp release it.
    shared.work_pipeline.init(kWarpSize, kConsumerThreads + 1);
    shared.stream_pipeline.init(0, C::kReleasesPerStage);
    if constexpr (C::kSlotsShareResidents) shared.resident_pipeline.init(0, C::kConsumerWarps);
    for (uint64_t& barrier : shared.outputs_ready) {
      cutlass::arch::ClusterBarrier::init(&barrier, kConsumerThreads);
    }
    cutlass::arch::fence_barrier_init();
  } else if (threadIdx.x == kConsumerThreads) {
    passes.prefetch_maps();
  }
  __syncthreads();
  gpu::begin_pass(params);

  if (warp >= C::kConsumerWarps) {
    cutlass::arch::warpgroup_reg_dealloc<C::kProducerRegisters>();
    if (warp == C::kConsumerWarps) run_producer(passes, shared);
    if (warp == C::kConsumerWarps + 1 && cute::elect_one_sync()) run_store_warp(passes, shared);
  } else {
    cutlass::arch::warpgroup_reg_alloc<C::kConsumerRegisters>();
    if constexpr (C::kBiased) {
      shared.bias.begin(params);
      cutlass::arch::NamedBarrier::sync(kConsumerThreads, kBiasBarrier);
    }
    run_consumer(passes, shared, C::kWarpgroups == 1 ? 0 : warp / 4);
    if constexpr (C::kBiasGradient) {
      cutlass::arch::NamedBarrier::sync(kConsumerThreads, kBiasBarrier);
      shared.bias.end(params);
    }
    gpu::end_pass(params);
  }
}

template <class Passes, class C = typename Passes::C>
void launch_passes(const Device& device, const gpu::PassCall& call) {
  const Passes passes(call);
  const auto blocks = static_cast<unsigned>(
      std::min<int64_t>(C::kBlocksPerSm * device.gpu().multiprocessors,
                        int64_t{call.params.list.capacity} * call.params.heads));
  launch(device, "sm90 attention", attention_pass<Passes>,
         {blocks, C::kThreads, sizeof(typename C::Shared)}, passes);
}

template <class Traits>
struct Launcher {
  static void launch(const Device& device, const gpu::PassCall& call) {
    if constexpr (Traits::kVariant.fuses_dq_and_dkv(Kernel::kSm90)) {
      using DkvTraits = typename Traits::template ForPass<Pass::kKeyValueGradient>;
      launch_passes<TwoPasses<Config<Traits>, Config<DkvTraits>>>(device, call);
    } else {
      launch_passes<OnePass<Config<Traits>>>(device, call);
    }
  }
};

template <int kHeadDim>
void run(const Device& device, const gpu::PassCall& call) {
  gpu::launch_variant<Kernel::kSm90, Launcher, kHeadDim>(device, call);
}

}  // namespace hastu::attention::sm90
