// Collective operations among a group of ranks. Every rank of the group makes the same calls in the
// same order. Memory is that of the communicator's device, and on a GPU a call is queued like any
// operation, though a graph cannot capture it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/tensor.h"

namespace hastu::parallel {

using RankBuffers = std::vector<std::span<std::byte>>;  // send or receive buffers, by rank

// Cuts a dense tensor into a buffer for each rank, of so many of its rows.
inline RankBuffers segments_of(const Tensor& rows, std::span<const int64_t> counts) {
  const size_t row_bytes = rows.size(0) > 0 ? rows.bytes() / rows.size(0) : 0;
  RankBuffers segments(counts.size());
  auto* next = rows.data<std::byte>();
  for (size_t rank = 0; rank < counts.size(); next += segments[rank++].size()) {
    segments[rank] = {next, counts[rank] * row_bytes};
  }
  return segments;
}

class Communicator {
 public:
  Communicator(int rank, int size) : rank_(rank), size_(size) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  // An asynchronous all-reduce: replaces a dense tensor by its sum over the ranks, with the same
  // bits on each. Later work overlaps it, and must leave the tensor alone until finish().
  virtual void start_all_reduce(const Tensor& values) = 0;
  virtual void finish() = 0;  // waits for all that were started

  void all_reduce(const Tensor& values) {
    start_all_reduce(values);
    finish();
  }

  // This rank's out[r] becomes rank r's in[rank()], which must be as long.
  virtual void all_to_all(const RankBuffers& out, const RankBuffers& in) = 0;

  // `all` becomes every rank's `own`, end to end; `counts` has their rows.
  void all_gather_rows(const Tensor& own, std::span<const int64_t> counts, const Tensor& all) {
    all_to_all(RankBuffers(size_, {own.data<std::byte>(), own.bytes()}), segments_of(all, counts));
  }

 private:
  int rank_, size_;
};

}  // namespace hastu::parallel
