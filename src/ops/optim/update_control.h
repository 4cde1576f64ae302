// What an optimiser needs to know of the step under way. It lives in the device's memory, so that a
// graph can replay the update.
#pragma once

#include <cstdint>

namespace hastu::ops {

struct UpdateControl {
  float learning_rate = 0;
  float gradient_scale = 1;  // multiplies every gradient first: the inverse of a loss scale
  int32_t skipped = 0;       // if set, the update changes nothing
};

}  // namespace hastu::ops
