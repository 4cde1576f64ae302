// Whole-tensor work on floating numbers of any type: F32 on the CPU; F32, BF16 or F16 on a GPU.
// Tensors are dense, and their sizes are multiples of 8.
#pragma once

#include <cstdint>

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

void convert(const Device& device, const Tensor& from, const Tensor& to);

// Sets *flag to 1 if a value is infinite or not a number, and otherwise leaves it.
void flag_non_finite(const Device& device, const Tensor& values, int32_t* flag);

namespace gpu {
void convert(const Device& device, const Tensor& from, const Tensor& to);
void flag_non_finite(const Device& device, const Tensor& values, int32_t* flag);
}  // namespace gpu

}  // namespace hastu::ops
