// The untimed work around a rung: preparing FP8 inputs, and checking the result.
#pragma once

#include "lab/ladder/operands.h"

namespace hastu::lab::ladder {

void round_to_e4m3(const Device& device, const Tensor& bf16, const Tensor& e4m3);

// An 8-bit wgmma cannot transpose. So each head's tile of 128 keys is transposed in its place, with
// the keys in the order of attention/gpu/transposed_values.h.
void transpose_tiles(const Device& device, const Tensor& values, const Tensor& transposed);

// The relative L2 error over all of a bf16 tensor, against an fp32 one. Waits for the device.
double relative_error(const Device& device, const Tensor& found, const Tensor& expected);

}  // namespace hastu::lab::ladder
