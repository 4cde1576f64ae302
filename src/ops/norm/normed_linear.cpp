#include "ops/norm/normed_linear.h"

#include "core/build_switches.h"
#include "core/error.h"
#include "core/portable.h"
#include "ops/activation.h"
#include "ops/checks.h"

namespace hastu::ops {
namespace {

bool is_single_kernel(const NormedLinear& map) {
  return !map.norm.is_split() &&
         runs_as_single_kernel(map.norm.input.dtype(), map.norm.width(), map.outputs());
}

// Returns whether it did the product. Where too much of its large tiles would be wasted, cuBLASLt's
// smaller ones are faster, even with a pass for SiLU after them.
bool try_fused_gemm(const Device& device, const NormedLinear& map, const Tensor& out) {
  if constexpr (kWithSm90) {
    if (!device.is_cuda() || device.kernel() != Kernel::kSm90) return false;
    const double share = sm90::useful_share(device, out);
    if (map.activated && share >= 0.75) {
      check_dense(device, "a linear map's sums", map.linear, out.dtype(), out.shape());
      sm90::silu_gemm(device, {map.normed, map.weight, map.bias, map.linear, out, map.unread});
      return true;
    }
    if (map.addend.present() && !map.bias.present() && share >= 0.9) {
      sm90::residual_gemm(device, {map.normed, map.weight, map.addend, out});
      return true;
    }
  }
  return false;
}

// `out` is the output or its gradient.
void check(const Device& device, const NormedLinear& map, const Tensor& out) {
  check_norm(device, map.norm);
  const DType type = map.norm.input.dtype();
  const int outputs = round_up(map.outputs(), 8);
  check_dense(device, "a linear map's weight", map.weight, type, {map.norm.width(), outputs});
  check_dense(device, "a linear map's output", out, type, {map.norm.rows(), outputs});
  if (map.bias.present()) check_dense(device, "a linear map's bias", map.bias, type, {outputs});
  if (map.addend.present()) {
    if (map.activated) throw InputError("an activated linear map takes no addend");
    check_dense(device, "a linear map's addend", map.addend, type, out.shape());
  }
}

}  // namespace

void normed_linear_forward(const Device& device, const Gemm& gemm, const NormedLinear& map,
                           const Tensor& out) {
  check(device, map, out);
  if constexpr (kWithCuda) {
    if (is_single_kernel(map)) return gpu::normed_linear_forward(device, map, out);
  }

  norm_forward(device, map.norm, map.normed);
  if (try_fused_gemm(device, map, out)) return;
  gemm({.a = map.normed,
        .b = map.weight,
        .out = map.activated ? map.linear : out,
        .addend = map.addend,
        .bias = map.bias});
  if (map.activated) activate(device, Activation::kSilu, map.linear, out);
}

void restore_normed(const Device& device, const NormedLinear& map) {
  if (is_single_kernel(map)) return;
  norm_forward(device, map.norm, map.normed);
}

void restore_activated(const Device& device, const NormedLinear& map, const Tensor& out) {
  check(device, map, out);
  if constexpr (kWithCuda) {
    if (is_single_kernel(map)) return gpu::normed_linear_forward(device, map, out);
  }
  activate(device, Activation::kSilu, map.linear, out);
}

void normed_linear_backward(const Device& device, const Gemm& gemm, const NormedLinear& map,
                            const NormedLinearGradients& gradients) {
  check(device, map, gradients.out);
  check_norm_gradients(device, map.norm, gradients.norm);
  check_dense(device, "a weight's gradient", gradients.weight, DType::kF32, map.weight.shape());
  if (map.bias.present() || gradients.bias.present()) {
    check_dense(device, "a bias's gradient", gradients.bias, DType::kF32, map.bias.shape());
  }
  if constexpr (kWithCuda) {
    if (is_single_kernel(map)) return gpu::normed_linear_backward(device, map, gradients);
  }

  if (!gradients.silu_undone) {
    activation_backward(device, {.gradient = gradients.out,
                                 .input = map.activated ? map.linear : Tensor(),
                                 .bias_gradient = gradients.bias,
                                 .real_rows = map.norm.real_rows});
  }
  // The padding rows of `normed` are zero, so those of the gradient count for nothing.
  gemm({.a = map.normed,
        .transpose_a = true,
        .b = gradients.out,
        .out = gradients.weight,
        .addend = gradients.weight});
  gemm({.a = gradients.out, .b = map.weight, .transpose_b = true, .out = gradients.normed});
  norm_backward(device, map.norm, gradients.normed, gradients.norm);
}

}  // namespace hastu::ops
