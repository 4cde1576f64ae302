// Linear maps with an activation between each two. No call allocates device memory or waits.
#pragma once

#include <string>
#include <vector>

#include "model/parameters.h"
#include "ops/activation.h"
#include "ops/gemm/gemm.h"

namespace hastu::model {

struct MlpConfig {
  std::string name;
  int inputs = 0;
  std::vector<int> widths;
  ops::Activation activation = ops::Activation::kRelu;
  bool bias = true;
};

// Named "NAME.0.weight", "NAME.0.bias" and so on.
std::vector<ParameterSpec> mlp_parameters(const MlpConfig& config);

// Matrices are dense, of padded widths, with any number of rows up to `rows`.
class Mlp {
 public:
  Mlp(Arena& arena, ops::Gemm gemm, const Parameters& parameters, const MlpConfig& config,
      int64_t rows, Use use);

  // Where the caller puts the input. It has the type of the parameters' working copy.
  Tensor input(int64_t rows) const { return maps_.front().input.rows(rows); }

  void forward(const Tensor& out) const;  // F32
  // Adds to the parameters' gradients. `out_gradient` is F32, and zero in rows that are padding.
  // `input_gradient` is F32, or of the input's type.
  void backward(const Tensor& out_gradient, const Tensor& input_gradient) const;

 private:
  struct Map {
    Parameter weight, bias;
    Tensor input;
    Tensor linear;    // the output before its activation; the last map has none
    Tensor gradient;  // of the output
  };

  Device device_;
  ops::Gemm gemm_;
  ops::Activation activation_;
  std::vector<Map> maps_;
  Tensor all_rows_;
};

}  // namespace hastu::model
