// The names of probes, and of the figures that other commands look up. Saved results hold them, so
// they never change.
#pragma once

#include <string>
#include <string_view>

#include "lab/feature.h"

namespace hastu::lab::names {

// Probes.
inline constexpr char kLatency[] = "latency";
inline constexpr char kBandwidth[] = "bandwidth";
inline constexpr char kBanks[] = "banks";
inline constexpr char kFma[] = "fma";
inline constexpr char kSpecial[] = "special";
inline constexpr char kMma[] = "mma";
inline constexpr char kWgmma[] = "wgmma";
inline constexpr char kLoads[] = "loads";
inline constexpr char kCpAsync[] = "cp_async";
inline constexpr char kTma[] = "tma";
inline constexpr char kDsmem[] = "dsmem";
inline constexpr char kOccupancy[] = "occupancy";
inline constexpr char kSync[] = "sync";
inline constexpr char kClusterSync[] = "cluster_sync";
inline constexpr char kLaunch[] = "launch";

// Units.
inline constexpr char kCycles[] = "cycles";
inline constexpr char kBytes[] = "bytes";
inline constexpr char kBytesPerCycle[] = "bytes/cycle/SM";
inline constexpr char kGbs[] = "GB/s";
inline constexpr char kTflops[] = "TFLOP/s";  // such a figure always has its `sm_mhz`
inline constexpr char kPercent[] = "%";
inline constexpr char kMicroseconds[] = "us";

// Of kLatency, in cycles and bytes. A size is what one thread can use. Only a partitioned L2 has a
// far half, whose size includes the near one.
inline constexpr char kSharedLatency[] = "shared_latency";
inline constexpr char kL1Latency[] = "l1_latency";
inline constexpr char kL2Latency[] = "l2_latency";
inline constexpr char kFarL2Latency[] = "far_l2_latency";
inline constexpr char kHbmLatency[] = "hbm_latency";
inline constexpr char kSharedSize[] = "shared_size";
inline constexpr char kL1Size[] = "l1_size";
inline constexpr char kL2Size[] = "l2_size";
inline constexpr char kFarL2Size[] = "far_l2_size";

// Of kBandwidth: the first two in bytes/cycle/SM, the others in GB/s.
inline constexpr char kSharedBandwidth[] = "shared_bandwidth";
inline constexpr char kL1Bandwidth[] = "l1_bandwidth";
inline constexpr char kL2Bandwidth[] = "l2_bandwidth";
inline constexpr char kHbmBandwidth[] = "hbm_bandwidth";

// The types of kFma (only kFp32), and of kMma and kWgmma (the others).
inline constexpr char kFp32[] = "fp32";
inline constexpr char kFp16[] = "fp16";
inline constexpr char kBf16[] = "bf16";
inline constexpr char kTf32[] = "tf32";
inline constexpr char kFp8[] = "fp8";

// "fp16_rate", in TFLOP/s for the whole GPU, and "fp16_latency", in cycles.
inline std::string rate_of(std::string_view type) {
  return std::string(type) + "_rate";
}
inline std::string latency_of(std::string_view type) {
  return std::string(type) + "_latency";
}

// Of kLoads, kCpAsync and kTma, which copy tiles from L2 to shared memory.
inline constexpr char kCopyLatency[] = "copy_latency";      // cycles
inline constexpr char kCopyBandwidth[] = "copy_bandwidth";  // bytes/cycle/SM
inline constexpr char kOverlap[] = "overlap";               // %: 100 if math hides the copies

// A result with this figure shows that the GPU ran the feature. A probe that is `lacking` shows
// that an older GPU has not got it. Of a later one it shows nothing, since Hopper's probes run on
// Hopper alone; nor does a probe that ran and left the figure out.
struct Witness {
  Feature feature;
  const char* probe;
  const char* figure;
  int since;  // the first compute capability with the feature
};

inline constexpr Witness kWitnesses[] = {
    {Feature::kLdmatrix, kLoads, "ldmatrix_bandwidth", 75},
    {Feature::kMmaSync, kMma, "fp16_rate", 70},
    {Feature::kBf16, kMma, "bf16_rate", 80},
    {Feature::kTf32, kMma, "tf32_rate", 80},
    {Feature::kWgmma, kWgmma, "fp16_rate", 90},
    {Feature::kFp8, kWgmma, "fp8_rate", 89},
    {Feature::kCpAsync, kCpAsync, kCopyBandwidth, 80},
    {Feature::kTma, kTma, kCopyBandwidth, 90},
    {Feature::kMbarrier, kSync, "mbarrier", 80},
    {Feature::kClusters, kClusterSync, "cluster_of_2", 90},
};

}  // namespace hastu::lab::names
