// The two forward products of a wide layer on Hopper. cuBLASLt has no epilogue for the first, and
// its tensor cores wait for that of the second. All tensors are dense, and BF16 or F16.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

// The first `count` of every `period` columns.
struct ColumnStripes {
  int period = 1, count = 0;
};

namespace sm90 {

// linear = input weight + bias, and out = silu(linear). The bias may be absent.
struct SiluProduct {
  Tensor input, weight, bias, linear, out;
  ColumnStripes unread;  // of `out`, which may be left unwritten
};
void silu_gemm(const Device& device, const SiluProduct& product);

// out = input weight + addend. The addend may be `out`.
struct ResidualProduct {
  Tensor input, weight, addend, out;
};
void residual_gemm(const Device& device, const ResidualProduct& product);

// The share of their arithmetic that goes to `out`, and not past its edges or to idle SMs.
double useful_share(const Device& device, const Tensor& out);

}  // namespace sm90
}  // namespace hastu::ops
