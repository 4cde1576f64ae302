#include "ops/norm/l2_norm.h"

#include <algorithm>

#include "core/build_switches.h"
#include "ops/checks.h"
#include "ops/row_math.h"

namespace hastu::ops {

void l2_normalize(const Device& device, const Tensor& x, const Tensor& out,
                  const int32_t* sources) {
  const int64_t width = x.size(1);
  check_floating(device, "the rows to normalise", x, {x.size(0), width});
  check_floating(device, "the normalised rows", out, {(sources ? out : x).size(0), width});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::l2_normalize(device, x, out, sources);
  }
#pragma omp parallel for
  for (int64_t row = 0; row < out.size(0); ++row) {
    const int64_t source = sources ? sources[row] : row;
    float* to = out.data<float>() + row * width;
    if (source < 0) {
      std::fill_n(to, width, 0.0F);
      continue;
    }
    const float* from = x.data<float>() + source * width;
    const float scale = detail::inverse_length(dot(from, from, width));
#pragma omp simd
    for (int64_t column = 0; column < width; ++column) to[column] = scale * from[column];
  }
}

void l2_normalize_backward(const Device& device, const Tensor& x, const Tensor& out_gradient,
                           const Tensor& x_gradient, const int32_t* uses) {
  const int64_t width = x.size(1);
  check_floating(device, "the rows to normalise", x, {x.size(0), width});
  check_floating(device, "their gradient", x_gradient, x.shape());
  check_floating(device, "the normalised rows' gradient", out_gradient,
                 {(uses ? out_gradient : x).size(0), width});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      return gpu::l2_normalize_backward(device, x, out_gradient, x_gradient, uses);
    }
  }
#pragma omp parallel for
  for (int64_t row = 0; row < x.size(0); ++row) {
    const int64_t use = uses ? uses[row] : row;
    float* to = x_gradient.data<float>() + row * width;
    if (use < 0) {
      std::fill_n(to, width, 0.0F);
      continue;
    }
    const float* values = x.data<float>() + row * width;
    const float* gradient = out_gradient.data<float>() + use * width;
    const float squares = dot(values, values, width);
    const float scale = detail::inverse_length(squares);
    const float radial = detail::radial_part(squares, dot(values, gradient, width));
#pragma omp simd
    for (int64_t column = 0; column < width; ++column) {
      to[column] = scale * (gradient[column] - radial * values[column]);
    }
  }
}

}  // namespace hastu::ops
