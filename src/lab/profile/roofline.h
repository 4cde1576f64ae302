// A launch's place under the roofline of DRAM and of the arithmetic that it leans on most.
#pragma once

#include <optional>
#include <string>

#include "lab/profile/ncu_csv.h"

namespace hastu::lab {

// The peaks are the profiler's, at the clocks of the launch. Rates are per second.
struct Roofline {
  std::string arithmetic;  // "FP32", "tensor bf16"
  double flops = 0;
  double peak_flops = 0;
  double bytes = 0;
  double peak_bytes = 0;

  double intensity() const { return flops / bytes; }
  double ridge() const { return peak_flops / peak_bytes; }
  double roof() const { return intensity() < ridge() ? intensity() * peak_bytes : peak_flops; }
};

// Nothing if the metrics were not collected, or the launch did no floating-point work.
std::optional<Roofline> roofline_of(const KernelProfile& profile);

}  // namespace hastu::lab
