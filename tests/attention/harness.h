// Puts a batch on a device, runs it, and judges the results against the oracle.
#pragma once

#include <array>

#include "attention/attention.h"
#include "attention/guarded_buffer.h"
#include "attention/reference.h"

namespace hastu::test {

enum class Layout {
  kPacked,  // dense tensors, with unused rows between them
  kFused,   // interleaved head by head in one wide buffer, with unused columns between them
};

// The two inputs and two outputs that share a row count, in one buffer.
class RowBuffer {
 public:
  RowBuffer(Arena& arena, DType dtype, const Shape& shape, Layout layout);

  const Tensor& input(int index) const { return views_[index]; }
  const Tensor& output(int index) const { return views_[2 + index]; }

  void load(const std::vector<float>& first, const std::vector<float>& second);
  std::vector<std::vector<float>> read(const std::vector<Tensor>& outputs) const {
    return buffer_.read(outputs);
  }

 private:
  GuardedBuffer buffer_;
  std::array<Tensor, 4> views_;
};

class PlacedBatch {
 public:
  PlacedBatch(const Device& device, const Batch& batch, Layout layout = Layout::kPacked);

  // Takes a batch with as many rows and sequences. Outputs become NaN, and table gradients zero.
  void load(const Batch& batch);

  // Lets the passes have all the scratch that they can use. False if that changes nothing.
  bool allow_scratch();

  void plan(attention::Direction direction = attention::Direction::kBoth) const;
  void forward() const;
  void backward() const;
  Results results() const;  // fails the test if anything but the outputs was written
  Results run() const;      // all four; with a cache, all but backward()

  attention::Problem problem;
  attention::Gradients gradients;
  Tensor out, schedule;

 private:
  void place_dense_bias(const Batch& batch);
  void place_cache(const Batch& batch);
  void load_cache(const Batch& batch);

  Arena arena_;
  RowBuffer by_query_, by_key_;
  GuardedBuffer bias_, bias_gradient_, pages_, schedule_, scratch_;
};

void expect_matches_oracle(const Device& device, const BatchSpec& spec,
                           Layout layout = Layout::kPacked);

}  // namespace hastu::test
