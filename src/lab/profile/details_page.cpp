#include "lab/profile/details_page.h"

#include <algorithm>

#include "core/text.h"
#include "lab/profile/metrics.h"

namespace hastu::lab {
namespace {

using namespace metric;
using Entry = std::pair<std::string_view, std::string_view>;

constexpr Entry kLabels[] = {
    {"Duration", kSeconds},
    {"SM Frequency", kClock},
    {"DRAM Frequency", kDramClock},
    {"Compute (SM) Throughput", kCompute},
    {"Compute (SM) [%]", kCompute},
    {"SM [%]", kCompute},
    {"Memory Throughput", kMemory},
    {"Memory [%]", kMemory},
    {"DRAM Throughput", kDram},
    {"L2 Cache Throughput", kL2},
    {"L1/TEX Cache Throughput", kL1},
    {"L1/TEX Hit Rate", kL1Hits},
    {"L2 Hit Rate", kL2Hits},
    {"One or More Eligible", kIssue},
    {"Active Warps Per Scheduler", kActiveWarps},
    {"Eligible Warps Per Scheduler", kEligibleWarps},
    {"Warp Cycles Per Issued Instruction", kCyclesPerInstruction},
    {"Avg. Active Threads Per Warp", kActiveThreads},
    {"Achieved Occupancy", kOccupancy},
    {"Theoretical Occupancy", kTheoreticalOccupancy},
    {"Block Limit SM", kBlocksBySm},
    {"Block Limit Warps", kBlocksByWarps},
    {"Block Limit Registers", kBlocksByRegisters},
    {"Block Limit Shared Mem", kBlocksByShared},
    {"Grid Size", kBlocks},
    {"# SMs", kSms},
    {"Waves Per SM", kWaves},
    // With --print-details all.
    {"Tensor (All)", kTensor},
    {"FMA", kFma},
    {"FP64", kFp64},
    {"ALU", kAlu},
    {"XU", kSpecial},
    {"LSU", kLoadStore},
};

constexpr Entry kStallPhrases[] = {
    {"dependency on a L1TEX", "long_scoreboard"},
    {"dependency on a MIO", "short_scoreboard"},
    {"queue for local and global", "lg_throttle"},
    {"queue for texture", "tex_throttle"},
    {"MIO (memory input/output) instruction queue", "mio_throttle"},
    {"CTA barrier", "barrier"},
    {"execution pipe", "math_pipe_throttle"},
    {"fixed latency", "wait"},
    {"memory barrier", "membar"},
};

std::string stall_metric(std::string_view reason) {
  return std::string(kStallPrefix).append(reason).append(kStallSuffix);
}

}  // namespace

std::string raw_name(std::string_view label, std::string_view unit) {
  if (label == "Memory Throughput" && unit != "%") return std::string(kDramRate);
  if (label.starts_with("Stall ")) {
    std::string reason = lower_case(after(label, " "));
    std::ranges::replace(reason, ' ', '_');
    return stall_metric(reason);
  }
  const Entry* entry = std::ranges::find(kLabels, label, &Entry::first);
  return std::string(entry == std::end(kLabels) ? label : entry->second);
}

std::vector<std::pair<std::string, double>> metrics_in_rule(std::string_view description) {
  std::vector<std::pair<std::string, double>> metrics;
  const auto take = [&](std::string_view metric, std::string_view marker) {
    if (const auto value = parse_finite(before(after(description, marker), " "))) {
      metrics.emplace_back(metric, *value);
    }
  };
  const std::string_view cause = before(after(description, "being stalled"), ".");
  for (const auto& [phrase, reason] : kStallPhrases) {
    if (contains(cause, phrase)) take(stall_metric(reason), " spends ");
  }
  if (contains(description, "per sector")) {
    if (contains(description, "global loads")) take(kLoadedPerSector, ", only ");
    if (contains(description, "global stores")) take(kStoredPerSector, ", only ");
  }
  if (contains(description, "bank conflicts")) {
    take(kBankConflicts, "results in ");
    take(kSharedWavefronts, "of the overall ");
  }
  return metrics;
}

}  // namespace hastu::lab
