// The small kernels that finish a pass by summing its partial results, in a fixed order. Tensors
// are BF16 or F16.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::attention::gpu {

// Split-KV: out[row, head] = the sum of partials[row, split * heads + head]. `partials` is dense.
void combine_splits(const Device& device, const Tensor& partials, const Tensor& out);

// The gradient of a dense bias that the heads share: sums[b, 0] = the sum of planes[b, head]. Both
// are dense.
void sum_heads(const Device& device, const Tensor& planes, const Tensor& sums);

}  // namespace hastu::attention::gpu
