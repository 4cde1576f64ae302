// Every kernel of a table is written once, for both devices, as a function object of one of three
// kinds. launch.h has a launch for each:
//
//   body(item)         one thread for each item
//   body(item, warp)   one warp for each item, which is a row or a few
//   body(grid)         a cooperative kernel, in phases with a grid-wide barrier between them
//
// These are the CPU's warp and grid, of one thread each. The GPU's are in gpu/launch.cu.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/portable.h"

namespace hastu::embedding {

inline constexpr int32_t kNone = -1;

// All threads of a grid take the same branches and make the same calls. Each call but once() ends
// with a barrier.
class SerialGrid {
 public:
  void sync() {}

  template <class Work>
  void once(Work work) {
    work();
  }

  // In any order.
  template <class Work>
  void for_each(int64_t items, Work work) {
    for (int64_t item = 0; item < items; ++item) work(item);
  }

  // Stream compaction: calls take(item, how many wanted items precede it) for each wanted item, and
  // returns their count. `wanted` may be asked twice; taking an item must not change the answer for
  // another. nvcc 13.0 crashes if the call initialises a const integer.
  template <class Wanted, class Take>
  int32_t select(int32_t items, Wanted wanted, Take take) {
    int32_t count = 0;
    for (int32_t item = 0; item < items; ++item) {
      if (wanted(item)) take(item, count++);
    }
    return count;
  }

  // Adds 1 to counts[bin_of(item)] unless that is kNone. Crowded bins should have low numbers.
  template <class BinOf>
  void histogram(int32_t items, BinOf bin_of, int32_t* counts) {
    for (int32_t item = 0; item < items; ++item) {
      if (const int32_t bin = bin_of(item); bin != kNone) ++counts[bin];
    }
  }
};

class SerialWarp {
 public:
  template <class Work>
  void once(Work work) const {
    work();
  }

  template <class Work>
  void for_each(int items, Work work) const {
    for (int item = 0; item < items; ++item) work(item);
  }

  // Adds in a warp's order, so that the devices round alike.
  template <class Term>
  float sum(int items, Term term) const {
    std::array<float, kWarpSize> sums{};
    for (int item = 0; item < items; ++item) sums[item % kWarpSize] += term(item);
    for (int half = kWarpSize / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
    }
    return sums[0];
  }
};

// Atomic on a GPU. On the CPU, kernels that use them run on one thread. They return the old value.
namespace atomic {

HASTU_HOST_DEVICE int32_t exchange(int32_t& target, int32_t value) {
#ifdef __CUDA_ARCH__
  return atomicExch(&target, value);
#else
  return std::exchange(target, value);
#endif
}

HASTU_HOST_DEVICE int32_t compare_and_swap(int32_t& target, int32_t expected, int32_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(&target, expected, value);
#else
  return target == expected ? std::exchange(target, value) : target;
#endif
}

HASTU_HOST_DEVICE int32_t min(int32_t& target, int32_t value) {
#ifdef __CUDA_ARCH__
  return atomicMin(&target, value);
#else
  return value < target ? std::exchange(target, value) : target;
#endif
}

HASTU_HOST_DEVICE int32_t add(int32_t& target, int32_t value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&target, value);
#else
  return std::exchange(target, target + value);
#endif
}

HASTU_HOST_DEVICE int32_t increment(int32_t& target) {
  return add(target, 1);
}

}  // namespace atomic

// std::min and std::max return references, which can force a kernel's values into local memory.
template <class T>
HASTU_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HASTU_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace hastu::embedding
