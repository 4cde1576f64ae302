// How the losses of a batch's rows make the one whose gradient is taken.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace hastu::ops {

// Their mean, times a loss scale. Both numbers are in the device's memory.
struct LossMean {
  const int32_t* real_rows;
  const float* scale = nullptr;  // null for 1

  HASTU_HOST_DEVICE float divisor() const {
    return static_cast<float>(*real_rows) / (scale != nullptr ? *scale : 1);
  }
};

}  // namespace hastu::ops
