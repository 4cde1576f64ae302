// Launches a probe's kernels, and collects the spans that their blocks record.
#pragma once

#include <type_traits>

#include "core/memory.h"
#include "lab/probes/timings.h"

namespace hastu::lab::probes {

struct Grid {
  int blocks = 1;
  int threads = 32;
  size_t shared_bytes = 0;
  int cluster = 1;           // blocks
  bool cooperative = false;  // its blocks may wait for each other
  bool most_l1 = false;      // gives L1 all the memory that it shares with shared memory
};

class Harness {
 public:
  static constexpr int kMostBlocks = 1 << 16;

  explicit Harness(const Device& device);

  const Device& device() const { return arena_.device(); }
  const GpuInfo& gpu() const { return device().gpu(); }
  int sms() const { return gpu().multiprocessors; }
  int most_warps() const;  // per SM
  double memory_mhz() const;
  double memory_peak_gbs() const;
  size_t shared_bytes_per_sm() const;
  // A block with this much shared memory has its SM to itself.
  size_t lone_block_bytes() const { return shared_bytes_per_sm() / 2 + 1024; }

  // Warms up, then times several launches. Block b writes spans[b].
  template <class... Parameters>
  Timings time(void (*kernel)(Span*, Parameters...), const Grid& grid,
               std::type_identity_t<Parameters>... arguments) const {
    Span* spans = spans_.data<Span>();
    void* addresses[] = {&spans, &arguments...};
    return time(reinterpret_cast<const void*>(kernel), grid, addresses);
  }

  // Queues one launch, for a kernel that prepares data or repeats its work by itself.
  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), const Grid& grid,
              std::type_identity_t<Parameters>... arguments) const {
    void* addresses[] = {&arguments..., nullptr};
    launch(reinterpret_cast<const void*>(kernel), grid, addresses);
  }
  Span* spans() const { return spans_.data<Span>(); }
  std::vector<Span> read_spans(int count) const;  // waits for the GPU

  // How many blocks can run at once in the clusters of `grid`.
  int resident_blocks(const void* kernel, const Grid& grid) const;

 private:
  Timings time(const void* kernel, const Grid& grid, void** arguments) const;
  void launch(const void* kernel, const Grid& grid, void** arguments) const;

  Arena arena_;
  Tensor spans_;
};

// GPU memory that holds random FP16 values. Zeros would draw less power than real data does.
class RandomData {
 public:
  RandomData(const Harness& harness, size_t bytes);  // a multiple of 4

  template <class T>
  T* as() const {
    return data_.data<T>();
  }

 private:
  Arena arena_;
  Tensor data_;
};

}  // namespace hastu::lab::probes
