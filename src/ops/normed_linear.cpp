#include "ops/normed_linear.h"

#include "core/error.h"
#include "core/portable.h"
#include "ops/activation.h"
#include "ops/checks.h"
#include "ops/silu_gemm.h"

namespace hastu::ops {
namespace {

bool is_single_kernel(const NormedLinear& map) {
  return !map.norm.is_split() &&
         runs_as_single_kernel(map.norm.input.dtype(), map.norm.width(), map.outputs());
}

// With less than a tile for each SM, cuBLASLt's smaller tiles gain more than the extra pass costs.
[[maybe_unused]] bool fuses_silu(const Device& device, const NormedLinear& map) {
  return map.activated && device.is_cuda() && device.kernel() == Kernel::kSm90 &&
         map.linear.elements() >= int64_t{128} * 128 * device.gpu().multiprocessors;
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
  if constexpr (kWithSm90) {
    if (fuses_silu(device, map)) {
      check_dense(device, "a linear map's sums", map.linear, out.dtype(), out.shape());
      return sm90::silu_gemm(device, {map.normed, map.weight, map.bias, map.linear, out});
    }
  }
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
