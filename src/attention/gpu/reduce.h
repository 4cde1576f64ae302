// The small kernels that finish a pass: they sum its partial results in a fixed order, or zero what
// it does not write. Tensors are BF16 or F16.
#pragma once

#include "attention/gpu/batch.h"
#include "core/device.h"
#include "core/tensor.h"

namespace hastu::attention::gpu {

// Split-KV: out[row, head] = the sum of partials[row, split * heads + head]. `partials` is dense.
void combine_splits(const Device& device, const Tensor& partials, const Tensor& out);

// The gradient of keys or values that serve several heads: out[row, head] = the sum of
// partials[row, head * group + member]. `partials` is dense.
void combine_groups(const Device& device, const Tensor& partials, const Tensor& out);

// The gradient of a dense bias that the heads share: sums[b, 0] = the sum of planes[b, head]. Both
// are dense.
void sum_heads(const Device& device, const Tensor& planes, const Tensor& sums);

// Zeroes the rows of an output of `pass` that lie after each sequence's used ones.
void zero_unused_rows(const Device& device, const Batch& batch, Pass pass, const Tensor& output);

}  // namespace hastu::attention::gpu
