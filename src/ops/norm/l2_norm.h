// Unit vectors: out = x / max(|x|, epsilon), row by row.
//
// Matrices are dense [rows, width], the width a multiple of 8, and of any floating type that the
// device has. A row whose length overflows becomes NaN, not zero, so that it is noticed.
#pragma once

#include <cmath>

#include "core/device.h"
#include "core/portable.h"
#include "core/tensor.h"

namespace hastu::ops {

// With `sources`, row i of `out` is made from row sources[i], or is zero if that is negative.
void l2_normalize(const Device& device, const Tensor& x, const Tensor& out,
                  const int32_t* sources = nullptr);

// With `uses`, row i of `x` made row uses[i] of the output, or none if that is negative. Without,
// the two gradients may be one tensor.
void l2_normalize_backward(const Device& device, const Tensor& x, const Tensor& out_gradient,
                           const Tensor& x_gradient, const int32_t* uses = nullptr);

namespace detail {

inline constexpr float kShortestLength = 1e-6F;

HASTU_HOST_DEVICE float inverse_length(float squares) {
  return squares < INFINITY ? 1 / fmaxf(sqrtf(squares), kShortestLength) : NAN;
}

// The multiple of x that the gradient g loses, given x . x and x . g.
HASTU_HOST_DEVICE float radial_part(float squares, float x_dot_gradient) {
  return squares > kShortestLength * kShortestLength ? x_dot_gradient / squares : 0;
}

}  // namespace detail

namespace gpu {
void l2_normalize(const Device& device, const Tensor& x, const Tensor& out, const int32_t* sources);
void l2_normalize_backward(const Device& device, const Tensor& x, const Tensor& out_gradient,
                           const Tensor& x_gradient, const int32_t* uses);
}  // namespace gpu

}  // namespace hastu::ops
