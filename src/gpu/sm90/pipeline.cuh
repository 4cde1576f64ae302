// A ring of shared-memory buffers between those who fill them, mostly by TMA, and their readers.
#pragma once

#include <cutlass/arch/barrier.h>

#include <cstdint>

namespace hastu {

// A place in the endless sequence of a ring's uses. Every party keeps its own.
template <int kSize>
struct RingCursor {
  int index = 0;
  uint32_t lap = 0;  // its parity

  __device__ RingCursor next() const {
    return index + 1 == kSize ? RingCursor{0, lap ^ 1} : RingCursor{index + 1, lap};
  }
  __device__ RingCursor after(int uses) const {
    const uint32_t place = index + uses;
    return {static_cast<int>(place % kSize), lap ^ place / kSize % 2};
  }
  // Returns the current place and moves on.
  __device__ RingCursor take() {
    const RingCursor current = *this;
    *this = next();
    return current;
  }
};

template <int kSize>
class Ring {
 public:
  using Cursor = RingCursor<kSize>;

  // Each use takes one expect(), and these many calls of publish() and of release().
  __device__ void init(int publishers, int releasers) {
    for (int index = 0; index < kSize; ++index) {
      Barrier::init(&filled_[index], 1 + publishers);
      Barrier::init(&released_[index], releasers);
    }
  }

  // The filler's side. The first lap does not wait.
  __device__ void wait_until_free(Cursor at) { Barrier::wait(&released_[at.index], at.lap ^ 1); }
  // Returns the barrier that copies of `bytes` in all must report to.
  __device__ uint64_t* expect(Cursor at, int bytes) {
    Barrier::arrive_and_expect_tx(&filled_[at.index], bytes);
    return &filled_[at.index];
  }
  // For a thread that has written to the buffer itself.
  __device__ void publish(Cursor at) { Barrier::arrive(&filled_[at.index]); }

  // The readers' side.
  __device__ void wait_until_filled(Cursor at) { Barrier::wait(&filled_[at.index], at.lap); }
  __device__ void release(Cursor at) { Barrier::arrive(&released_[at.index]); }
  // In the name of that many readers.
  __device__ void release(Cursor at, int readers) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(
                     cute::cast_smem_ptr_to_uint(&released_[at.index])),
                 "r"(readers)
                 : "memory");
  }
  // For the ring at the same place in a block of the cluster.
  __device__ void release_in(int block, Cursor at) {
    Barrier::arrive(&released_[at.index], block, true);
  }

 private:
  using Barrier = cutlass::arch::ClusterTransactionBarrier;

  uint64_t filled_[kSize];
  uint64_t released_[kSize];
};

}  // namespace hastu
