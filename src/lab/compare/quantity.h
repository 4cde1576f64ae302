// The figures that are compared, as feature.h has the features.
#pragma once

#include <span>
#include <string_view>

#include "lab/feature.h"

namespace hastu::lab {

enum class Quantity {
  kSharedKib,
  kL2Mib,
  kRegisters,
  kStaticSharedKib,
  kStackBytes,
  kTensorFlopPerClock,
  kSms,
  kMemoryGbs,
  kTensorTflops,  // the datasheet's peak
  // Only measurements give these.
  kUsableL1Kib,
  kNearL2Mib,
  kSharedCycles,
  kL1Cycles,
  kL2Cycles,
  kMemoryCycles,
  kSharedBytesPerClock,
  kL2Gbs,
  kFp32Tflops,
  kMmaSyncTflops,
  kAttainedTflops,
  kCpAsyncBytesPerClock,
  kTmaBytesPerClock,
  kMbarrierCycles,
  kGemmTflops,
  kAttentionTflops,
  kCausalTflops,
};

struct QuantityInfo {
  Quantity quantity;
  std::string_view key;  // in JSON
  std::string_view title;
  Topic topic;
  std::string_view bottleneck;  // what a rise relieves
};

std::span<const QuantityInfo> all_quantities();

}  // namespace hastu::lab
