// Checks of the tensors that operations are given. Errors name the argument.
#pragma once

#include <string_view>

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

// The type that an operation on `tensor` works in: F32 on the CPU, and on a GPU BF16, or F16 if the
// tensor is.
inline DType activation_type_for(const Device& device, const Tensor& tensor) {
  return device.is_cuda() && tensor.dtype() == DType::kF16 ? DType::kF16 : device.activation_type();
}

// Present, of this type and shape, with unit stride in the last dimension. On a GPU, every run of
// the last dimension starts at a multiple of 16 bytes.
void check_strided(const Device& device, std::string_view name, const Tensor& tensor, DType dtype,
                   const Shape& shape);

// The same, and dense.
void check_dense(const Device& device, std::string_view name, const Tensor& tensor, DType dtype,
                 const Shape& shape);

// Dense, of this shape with its last size a multiple of 8, and F32 or, on a GPU, BF16 or F16.
void check_floating(const Device& device, std::string_view name, const Tensor& tensor, Shape shape);

// I32 [1]: how many leading rows hold tokens.
void check_real_rows(const Tensor& real_rows);

}  // namespace hastu::ops
