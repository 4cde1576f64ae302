// A linear layer's epilogue as a kernel of its own: the activation, and in the backward pass its
// derivative and the bias's gradient. Matrices are dense [rows, a multiple of 8], F32 on the CPU,
// BF16 or F16 on a GPU.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

enum class Activation { kSilu, kRelu, kGelu };

void activate(const Device& device, Activation kind, const Tensor& input, const Tensor& out);

struct ActivationBackward {
  Tensor gradient;       // of the output; becomes that of `input`
  Tensor input;          // what the activation was applied to; absent if there was none
  Tensor bias_gradient;  // F32 [columns], or absent. The real rows of the result are added to it.
  Tensor real_rows;      // I32 [1]. The rows from this one on are left as they are.
  Activation kind = Activation::kSilu;
};
void activation_backward(const Device& device, const ActivationBackward& pass);

namespace gpu {
void activate(const Device& device, Activation kind, const Tensor& input, const Tensor& out);
void activation_backward(const Device& device, const ActivationBackward& pass);
}  // namespace gpu

}  // namespace hastu::ops
