// A product with a bias and SiLU in its epilogue, which cuBLASLt does not offer. Hopper only.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops::sm90 {

// linear = input weight + bias, and out = silu(linear). All are dense, and BF16 or F16. The bias
// may be absent.
struct SiluProduct {
  Tensor input, weight, bias, linear, out;
};

void silu_gemm(const Device& device, const SiluProduct& product);

}  // namespace hastu::ops::sm90
