// The two forward GEMMs of a wide layer on Hopper, with fused epilogues. cuBLASLt has no SiLU
// epilogue for the first, and does not overlap the second's with its main loop. All tensors are
// dense, and BF16 or F16; or the input, the weight and `row_scales` are those of fp8_operands.h.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

// The first `count` of every `period` columns.
struct ColumnStripes {
  int period = 1, count = 0;
};

namespace sm90 {

// linear = input weight + bias, and out = silu(linear). The bias and `linear` may be absent.
struct SiluGemm {
  Tensor input, weight, bias, linear, out;
  ColumnStripes unread;  // of `out`, which may be left unwritten
  Tensor row_scales;
};
void silu_gemm(const Device& device, const SiluGemm& problem);

// out = input weight + (addend + bias). The addend may be `out`, and the bias absent.
struct ResidualGemm {
  Tensor input, weight, addend, out, bias, row_scales;
};
void residual_gemm(const Device& device, const ResidualGemm& problem);

// The fraction of these kernels' arithmetic that is useful for `out`, after tile and wave
// quantisation.
double tile_efficiency(const Device& device, const Tensor& out);

}  // namespace sm90
}  // namespace hastu::ops
