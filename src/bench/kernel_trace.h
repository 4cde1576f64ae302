// When each kernel ran, from CUPTI's activity records.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/device.h"

namespace hastu::bench {

struct KernelRun {
  std::string name;    // demangled; fills and copies are "memset" and "memcpy"
  int64_t start, end;  // nanoseconds
};

struct KernelTrace {
  std::vector<KernelRun> runs;
  std::string why_empty;  // CUPTI is optional
};

// Of what `work` queues on a GPU, graphs included. CUPTI stays loaded and slows launches, so take
// all other times first.
KernelTrace trace_kernels(const Device& device, const std::function<void()>& work);

}  // namespace hastu::bench
