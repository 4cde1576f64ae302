// Random arguments for a norm, on a device, and its results worked out in fp64 from the formulas.
#pragma once

#include <string>
#include <vector>

#include "core/memory.h"
#include "ops/norm/norm.h"

namespace hastu::test {

struct NormSpec {
  int rows, real_rows;
  int segments, segment_width;
  bool learned = false;
  bool gated = false;
  float dropout = 0;
  bool accumulate = false;
  bool fp16 = false;

  std::string describe() const;
};

// The padding rows of the input and the gate are NaN, and so are the results until they are
// written. Gradients that are added to start at 1.
class NormCase {
 public:
  NormCase(const Device& device, const NormSpec& spec);

  Tensor place(DType dtype, const Shape& shape, const std::vector<float>& values);
  Tensor poisoned(const Shape& shape);
  Arena& arena() { return arena_; }
  DType type() const { return spec_.fp16 ? DType::kF16 : arena_.device().activation_type(); }

  bool is_real_column(int column) const { return column % stored_ < spec_.segment_width; }
  std::vector<float> expected_output() const;  // [rows, width]

  // These fail the test if the error passes `tolerance` times the largest expected value.
  void expect_near(const char* name, const Tensor& got, const std::vector<float>& expected,
                   double tolerance) const;
  void expect_gradients(const std::vector<float>& dout, double tolerance) const;

  ops::Norm norm;
  ops::NormGradients gradients;

 private:
  struct Row {
    std::vector<double> standard, kept;  // kept: the dropout factors
    double deviation;
  };
  Row row_of(int row) const;
  size_t gate_index(int row, int column) const;

  NormSpec spec_;
  int stored_, width_;
  Arena arena_;
  std::vector<float> input_, gates_, weight_, bias_, prior_;
  std::vector<RandomKey> keys_;
  Tensor gate_gradients_;  // like gates_: [rows, segments, 2, stored], the gate in the second half
};

}  // namespace hastu::test
