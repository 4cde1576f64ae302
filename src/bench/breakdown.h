// Where a step's time goes, from a trace of its kernels.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "bench/kernel_trace.h"

namespace hastu::bench {

// Norms, losses, the optimiser, fills and copies are element-wise. A GEMM's fused prologue
// or epilogue counts as GEMM.
enum Part { kAttention, kGemm, kElementWise, kEmbedding, kIdle, kPartCount };
inline constexpr std::array<std::string_view, kPartCount> kPartNames{
    "attention", "gemm", "elementwise", "embedding", "idle"};

Part part_of(std::string_view kernel_name);

// Seconds and calls are those of one step.
struct KernelTime {
  std::string name;
  Part part = kElementWise;
  double seconds = 0;
  double calls = 0;
};

struct Breakdown {
  std::array<double, kPartCount> seconds{};
  std::vector<KernelTime> kernels;  // the slowest first
};

// With programmatic dependent launch, a kernel starts while the one before still runs, and waits
// for it. So each is charged the time from the previous end to its own, less any gap before its
// start, which is idle.
Breakdown break_down(std::vector<KernelRun> runs, int steps);

}  // namespace hastu::bench
