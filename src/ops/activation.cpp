#include "ops/activation.h"

#include <algorithm>
#include <string>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/portable.h"
#include "ops/activation_functions.h"
#include "ops/checks.h"
#include "ops/row_pieces.h"

namespace hastu::ops {
namespace {

void check_matrix(const Device& device, const std::string& name, const Tensor& matrix) {
  if (matrix.rank() != 2) throw InputError(name + " must have two dimensions");
  check_dense(device, name, matrix, activation_type_for(device, matrix),
              {matrix.size(0), round_up(matrix.size(1), 8)});
}

}  // namespace

void activate(const Device& device, Activation kind, const Tensor& input, const Tensor& out) {
  check_matrix(device, "an activation's input", input);
  check_dense(device, "an activation's output", out, input.dtype(), input.shape());
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::activate(device, kind, input, out);
  }

  const int64_t width = input.size(1);
  for_row_pieces(input.size(0), 0, [&](int64_t begin, int64_t end, float*) {
    const float* from = input.data<float>() + begin * width;
    float* to = out.data<float>() + begin * width;
    const int64_t count = (end - begin) * width;
    visit_activation(kind, [=]<class Function>(Function) {
#pragma omp simd
      for (int64_t index = 0; index < count; ++index) to[index] = Function::of(from[index]).value;
    });
  });
}

void activation_backward(const Device& device, const ActivationBackward& pass) {
  const Tensor& gradient = pass.gradient;
  check_matrix(device, "an activation's gradient", gradient);
  check_real_rows(pass.real_rows);
  const int64_t width = gradient.size(1);
  if (pass.input.present()) {
    check_dense(device, "an activation's input", pass.input, gradient.dtype(), gradient.shape());
  }
  if (pass.bias_gradient.present()) {
    check_dense(device, "a bias's gradient", pass.bias_gradient, DType::kF32, {width});
  }
  if (!pass.input.present() && !pass.bias_gradient.present()) return;
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::activation_backward(device, pass);
  }

  const auto work = [&](int64_t begin, int64_t end, float* sums) {
    for (int64_t row = begin; row < end; ++row) {
      float* dout = gradient.data<float>() + row * width;
      if (pass.input.present()) {
        const float* input = pass.input.data<float>() + row * width;
        visit_activation(pass.kind, [=]<class Function>(Function) {
#pragma omp simd
          for (int64_t column = 0; column < width; ++column) {
            dout[column] *= Function::of(input[column]).derivative();
          }
        });
      }
      if (pass.bias_gradient.present()) {
#pragma omp simd
        for (int64_t column = 0; column < width; ++column) sums[column] += dout[column];
      }
    }
  };
  const auto rows = std::clamp<int64_t>(*pass.real_rows.data<int32_t>(), 0, gradient.size(0));
  add_to(pass.bias_gradient, for_row_pieces(rows, pass.bias_gradient.elements(), work).data());
}

}  // namespace hastu::ops
