// The datasheets' rates, per cycle, so that they hold at any clock.
#pragma once

#include <optional>

#include "core/device.h"

namespace hastu::lab::probes {

inline constexpr double kSharedBytesPerCycle = 128;    // per SM: 32 banks of 4 bytes, for L1 too
inline constexpr double kSpecialResultsPerCycle = 16;  // per SM

// These two are FLOP per cycle for the whole GPU.
inline double fp32_peak(const GpuInfo& gpu) {
  return (gpu.capability == 80 ? 128.0 : 256.0) * gpu.multiprocessors;
}

// Dense, with FP32 accumulators. Products of capability 8.6 and 8.9 differ among themselves.
inline std::optional<double> tensor_peak(const GpuInfo& gpu, int element_bytes) {
  if (gpu.capability != 80 && gpu.capability != 90) return std::nullopt;
  return (gpu.capability == 80 ? 4096.0 : 8192.0) / element_bytes * gpu.multiprocessors;
}

}  // namespace hastu::lab::probes
