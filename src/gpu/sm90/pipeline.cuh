// A producer-consumer pipeline over a ring of shared-memory stages. Each stage has two mbarriers:
// `full` completes when its data has arrived, mostly by TMA, and `empty` when every consumer has
// released it. The calls are named as in CUTLASS's pipelines.
#pragma once

#include <cutlass/arch/barrier.h>

#include <cstdint>

namespace hastu {

// A position in a pipeline. Every producer and consumer keeps its own.
template <int kStages>
struct PipelineState {
  int index = 0;       // of the stage
  uint32_t phase = 0;  // flips each time that the index wraps

  __device__ PipelineState next() const {
    return index + 1 == kStages ? PipelineState{0, phase ^ 1} : PipelineState{index + 1, phase};
  }
  __device__ PipelineState advanced(int stages) const {
    const uint32_t position = index + stages;
    return {static_cast<int>(position % kStages), phase ^ position / kStages % 2};
  }
  // Returns the current position and moves on.
  __device__ PipelineState take() {
    const PipelineState current = *this;
    *this = next();
    return current;
  }
};

template <int kStages>
class Pipeline {
 public:
  using State = PipelineState<kStages>;

  // Each use of a stage takes one producer_expect(), `commits` calls of producer_commit() and
  // `releases` calls of consumer_release().
  __device__ void init(int commits, int releases) {
    for (int index = 0; index < kStages; ++index) {
      Barrier::init(&full_[index], 1 + commits);
      Barrier::init(&empty_[index], releases);
    }
  }

  // Waits until the stage is empty, which it is from the start.
  __device__ void producer_acquire(State at) { Barrier::wait(&empty_[at.index], at.phase ^ 1); }
  // Arrives and expects `bytes` of TMA copies. Returns the barrier that they must signal.
  __device__ uint64_t* producer_expect(State at, int bytes) {
    Barrier::arrive_and_expect_tx(&full_[at.index], bytes);
    return &full_[at.index];
  }
  // For a thread that has written to the stage with ordinary stores.
  __device__ void producer_commit(State at) { Barrier::arrive(&full_[at.index]); }

  __device__ void consumer_wait(State at) { Barrier::wait(&full_[at.index], at.phase); }
  __device__ void consumer_release(State at) { Barrier::arrive(&empty_[at.index]); }
  // Counts as `releases` calls.
  __device__ void consumer_release(State at, int releases) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(
                     cute::cast_smem_ptr_to_uint(&empty_[at.index])),
                 "r"(releases)
                 : "memory");
  }
  // Releases the stage to the producer of `block`, a block of this cluster.
  __device__ void consumer_release_in(int block, State at) {
    Barrier::arrive(&empty_[at.index], block, true);
  }

 private:
  using Barrier = cutlass::arch::ClusterTransactionBarrier;

  uint64_t full_[kStages];
  uint64_t empty_[kStages];
};

}  // namespace hastu
