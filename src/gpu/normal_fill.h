// Benchmark inputs. Their values matter: a GPU draws less power on zeros, and so clocks higher.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu {

// Fills a dense floating tensor with normal values. To be quick it repeats a block of them, whose
// length is a prime, so that rows do not repeat with it.
void fill_normal(const Device& device, const Tensor& dense, float deviation = 1);

}  // namespace hastu
