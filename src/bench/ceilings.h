// The rates that no kernel on a device can be expected to beat.
#pragma once

#include "core/device.h"

namespace hastu::bench {

struct Work {
  double flops = 0;
  double bytes = 0;  // read and written
  double tanhs = 0;
};

// All are per second.
struct Ceilings {
  double flops = 0;  // measured, on a large square GEMM
  double bytes = 0;  // measured, on a large copy
  double tanhs = 0;  // from a GPU's clock; infinite on the CPU, which has no unit for them

  double floor_seconds(const Work& work) const;  // the longest of the three times
};

Ceilings measure_ceilings(const Device& device);

}  // namespace hastu::bench
