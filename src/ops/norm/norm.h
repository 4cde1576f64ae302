// Layer normalisation, with HSTU's gate and dropout in the same pass:
//
//   out = dropout(gate * (weight * (input - mean) / sqrt(variance + epsilon) + bias))
//
// A row is made of segments (heads), each padded with zeros to a multiple of 8 columns. The
// statistics span all the segments and leave the padding out. Padding columns and padding rows of
// every result are zero, whatever the padding rows of the arguments hold.
#pragma once

#include <functional>

#include "core/device.h"
#include "core/tensor.h"
#include "ops/dropout.h"
#include "ops/gemm/fp8_operands.h"

namespace hastu::ops {

// A GPU block holds a whole row in its registers.
inline constexpr int kMaxGpuNormWidth = 4096;

// Tensor parallelism: a row's segments are split equally among ranks. Each direction then needs one
// all-reduce, of two sums for each row.
struct NormSplit {
  int ranks = 1;
  Tensor sums;                                    // scratch: F32 [2 * rows]
  std::function<void(const Tensor&)> all_reduce;  // sums a tensor over the ranks, in place
};

// Unless noted, tensors are dense and of one type: F32 on the CPU, BF16 or F16 on a GPU.
struct Norm {
  Tensor input;           // [rows, segments, stored segment width]
  int segment_width = 0;  // without the padding
  Tensor real_rows;       // I32 [1]: the rows from this one on are padding
  float epsilon = 0;
  Tensor weight, bias;  // F32 [width()], both or neither
  Tensor gate;          // shaped like `input`, with any strides; or absent
  // Only on a GPU: `gate` is a pre-activation. The kernels apply SiLU, and its derivative.
  bool gate_before_silu = false;
  Dropout dropout;
  Tensor statistics;  // F32 [2 * rows]: forward leaves each mean and 1 / deviation for backward
  NormSplit split;

  bool is_split() const { return split.ranks > 1; }
  int64_t real_columns() const { return split.ranks * input.size(1) * segment_width; }
  int64_t rows() const { return input.size(0); }
  int width() const { return static_cast<int>(input.size(1) * input.size(2)); }
};

struct NormGradients {
  Tensor input;
  Tensor addend;  // to add to `input`, such as a residual's gradient, or absent; it may be `input`
  Tensor gate;    // with the strides of the gate
  Tensor weight, bias;  // added to
  // With gate_before_silu, or absent: `gate` is summed over the rows and added to this. F32
  // [segments, stored segment width], with any stride between segments.
  Tensor gate_bias;
};

void check_norm(const Device& device, const Norm& norm);
void check_norm_gradients(const Device& device, const Norm& norm, const NormGradients& gradients);

// `out` and `dout` are [rows, width()].
void norm_forward(const Device& device, const Norm& norm, const Tensor& out);
void norm_backward(const Device& device, const Norm& norm, const Tensor& dout,
                   const NormGradients& gradients);

namespace gpu {
void norm_forward(const Device& device, const Norm& norm, const Tensor& out);
// The same, and also as the input of an FP8 GEMM. `out` may be absent.
void norm_forward(const Device& device, const Norm& norm, const Tensor& out,
                  const Fp8Operands& fp8);
void norm_backward(const Device& device, const Norm& norm, const Tensor& dout,
                   const NormGradients& gradients);
void split_norm_forward(const Device& device, const Norm& norm, const Tensor& out);
void split_norm_backward(const Device& device, const Norm& norm, const Tensor& dout,
                         const NormGradients& gradients);
}  // namespace gpu

}  // namespace hastu::ops
