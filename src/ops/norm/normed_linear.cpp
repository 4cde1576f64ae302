#include "ops/norm/normed_linear.h"

#include "core/build_switches.h"
#include "core/error.h"
#include "core/portable.h"
#include "ops/activation.h"
#include "ops/checks.h"

namespace hastu::ops {
namespace {

bool is_single_kernel(const NormedLinear& op) {
  return !op.norm.is_split() && !op.fp8_scratch.present() &&
         runs_as_single_kernel(op.norm.input.dtype(), op.norm.width(), op.outputs());
}

// Where too much of its large tiles would be wasted, cuBLASLt's smaller ones are faster, even with
// a kernel for SiLU after them.
bool suits_fused_gemm(const Device& device, const NormedLinear& op, const Tensor& out) {
  if constexpr (kWithSm90) {
    if (!device.is_cuda() || device.kernel() != Kernel::kSm90) return false;
    const double efficiency = sm90::tile_efficiency(device, out);
    if (op.activated) return efficiency >= 0.75;
    return op.addend.present() && !op.bias.present() && efficiency >= 0.9;
  }
  return false;
}

// `out` is the output or its gradient.
void check(const Device& device, const NormedLinear& op, const Tensor& out) {
  check_norm(device, op.norm);
  const DType type = op.norm.input.dtype();
  const int outputs = round_up(op.outputs(), 8);
  check_dense(device, "a linear layer's weight", op.weight, type, {op.norm.width(), outputs});
  check_dense(device, "a linear layer's output", out, type, {op.norm.rows(), outputs});
  if (op.bias.present()) check_dense(device, "a linear layer's bias", op.bias, type, {outputs});
  if (op.addend.present()) {
    if (op.activated) throw InputError("an activated linear layer takes no addend");
    check_dense(device, "a linear layer's addend", op.addend, type, out.shape());
  }
}

void forward_in_fp8(const Device& device, const NormedLinear& op, const Tensor& out) {
  check_fp8_support(device, op.norm.is_split());
  if constexpr (kWithSm90) {
    if (out.elements() == 0) return;
    const Fp8Operands fp8(op.fp8_scratch, op.norm.rows(), op.norm.width(), op.outputs());
    gpu::round_weight(device, op.weight, fp8);
    gpu::norm_forward(device, op.norm, op.normed, fp8);
    if (op.addend.present()) {
      return sm90::residual_gemm(device,
                                 {fp8.input, fp8.weight, op.addend, out, op.bias, fp8.row_scales});
    }
    constexpr ColumnStripes kAllColumns{1 << 30, 1 << 30};
    sm90::silu_gemm(device, {fp8.input, fp8.weight, op.bias, op.activated ? op.linear : out, out,
                             op.activated ? op.unread : kAllColumns, fp8.row_scales});
  }
}

}  // namespace

bool fuses_silu(const Device& device, const NormedLinear& op, const Tensor& out) {
  return is_single_kernel(op) || op.fp8_scratch.present() || suits_fused_gemm(device, op, out);
}

void normed_linear_forward(const Device& device, const Gemm& gemm, const NormedLinear& op,
                           const Tensor& out) {
  check(device, op, out);
  if (op.fp8_scratch.present()) return forward_in_fp8(device, op, out);
  if constexpr (kWithCuda) {
    if (is_single_kernel(op)) return gpu::normed_linear_forward(device, op, out);
  }

  norm_forward(device, op.norm, op.normed);
  const Tensor& linear = op.activated && op.linear.present() ? op.linear : out;
  check_dense(device, "a linear layer's pre-activation", linear, out.dtype(), out.shape());
  if constexpr (kWithSm90) {
    if (suits_fused_gemm(device, op, out)) {
      if (!op.activated) return sm90::residual_gemm(device, {op.normed, op.weight, op.addend, out});
      return sm90::silu_gemm(device, {op.normed, op.weight, op.bias, op.linear, out, op.unread});
    }
  }
  gemm({.a = op.normed, .b = op.weight, .out = linear, .addend = op.addend, .bias = op.bias});
  if (op.activated) activate(device, Activation::kSilu, linear, out);
}

void restore_normed(const Device& device, const NormedLinear& op) {
  if (is_single_kernel(op)) return;
  norm_forward(device, op.norm, op.normed);
}

void restore_activated(const Device& device, const NormedLinear& op, const Tensor& out) {
  check(device, op, out);
  if constexpr (kWithCuda) {
    if (is_single_kernel(op)) return gpu::normed_linear_forward(device, op, out);
  }
  activate(device, Activation::kSilu, op.linear, out);
}

void normed_linear_backward(const Device& device, const Gemm& gemm, const NormedLinear& op,
                            const NormedLinearGradients& gradients) {
  check(device, op, gradients.out);
  check_norm_gradients(device, op.norm, gradients.norm);
  check_dense(device, "a weight's gradient", gradients.weight, DType::kF32, op.weight.shape());
  if (op.bias.present() || gradients.bias.present()) {
    check_dense(device, "a bias's gradient", gradients.bias, DType::kF32, op.bias.shape());
  }
  if constexpr (kWithCuda) {
    if (is_single_kernel(op)) return gpu::normed_linear_backward(device, op, gradients);
  }

  if (!gradients.silu_backward_done) {
    activation_backward(device, {.gradient = gradients.out,
                                 .input = op.activated ? op.linear : Tensor(),
                                 .bias_gradient = gradients.bias,
                                 .real_rows = op.norm.real_rows});
  }
  // The padding rows of `normed` are zero, so those of the gradient count for nothing.
  gemm({.a = op.normed,
        .transpose_a = true,
        .b = gradients.out,
        .out = gradients.weight,
        .addend = gradients.weight});
  gemm({.a = gradients.out, .b = op.weight, .transpose_b = true, .out = gradients.normed});
  norm_backward(device, op.norm, gradients.normed, gradients.norm);
}

}  // namespace hastu::ops
