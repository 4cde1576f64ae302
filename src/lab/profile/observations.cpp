#include "lab/profile/observations.h"

#include <fmt/format.h>

#include <cmath>
#include <initializer_list>
#include <utility>

#include "core/text.h"
#include "lab/profile/metrics.h"
#include "lab/profile/roofline.h"
#include "lab/profile/stalls.h"

namespace hastu::lab {
namespace {

using namespace metric;

constexpr double kNotableStall = 0.1;

// Each phrase has a {} for its metric, and is left out if that is missing.
std::string phrases(const KernelProfile& profile,
                    std::initializer_list<std::pair<const char*, Name>> parts) {
  std::vector<std::string> texts;
  for (const auto& [phrase, name] : parts) {
    if (const auto value = profile[name])
      texts.push_back(fmt::format(fmt::runtime(phrase), *value));
  }
  return join(texts, ", ");
}

std::string roofline_text(const KernelProfile& profile) {
  const std::optional<Roofline> roofline = roofline_of(profile);
  if (!roofline) {
    const auto rate = profile[kDramRate];
    if (!rate) return "";
    return figure(*rate / 1e9) + " GB/s of DRAM; " +
           (profile[kDramPeakPerCycle] ? "no FP32, FP64 or tensor work was counted"
                                       : "its arithmetic is not in this profile");
  }
  return fmt::format(
      "{} TFLOP/s of {} at {} FLOP a DRAM byte: {:.0f}% of the {} roof (the ridge is at {})",
      figure(roofline->flops / 1e12), roofline->arithmetic, figure(roofline->intensity()),
      100 * roofline->flops / roofline->roof(),
      roofline->intensity() < roofline->ridge() ? "memory" : "compute", figure(roofline->ridge()));
}

std::string tensor_text(const KernelProfile& profile) {
  return profile[kTensor] == 0 ? "not used"
                               : phrases(profile, {{"busy {:.0f}% of the time", kTensor}});
}

std::string stall_text(const KernelProfile& profile) {
  std::vector<std::string> parts;
  for (const Stall& stall : stalls_of(profile)) {
    if (!parts.empty() && stall.share < kNotableStall) break;
    parts.push_back(
        fmt::format("{:.0f}% for {} ({})", 100 * stall.share, stall.cause, stall.reason));
  }
  return join(parts, "; ");
}

// Newer releases' sections count shared memory's loads and stores, but not their sum.
std::optional<double> shared_count(const KernelProfile& profile, Name name) {
  if (const auto sum = profile[name]) return sum;
  const std::string stem(before(name, "."));
  const auto loads = profile[stem + "_op_ld.sum"];
  return loads ? std::optional(*loads + profile[stem + "_op_st.sum"].value_or(0)) : std::nullopt;
}

std::string conflict_text(const KernelProfile& profile) {
  if (shared_count(profile, kSharedWavefronts) == 0) return "shared memory is not used";
  const std::optional<double> share = conflict_share(profile);
  return share ? fmt::format("{:.0f}% of shared memory's passes", 100 * *share) : "";
}

std::string occupancy_text(const KernelProfile& profile) {
  const std::string text = phrases(profile, {{"{:.0f}% achieved", kOccupancy},
                                             {"{:.0f}% possible", kTheoreticalOccupancy},
                                             {"{:.2f} waves of blocks", kWaves}});
  const std::string limit = occupancy_limit(profile);
  return limit.empty() || profile[kTheoreticalOccupancy] == 100 ? text
                                                                : text + "; limited by " + limit;
}

}  // namespace

std::vector<Observation> observe(const KernelProfile& profile) {
  return {
      {"roofline", roofline_text(profile)},
      {"tensor cores", tensor_text(profile)},
      {"other units", phrases(profile, {{"FMA {:.0f}%", kFma},
                                        {"FP64 {:.0f}%", kFp64},
                                        {"integer and logic {:.0f}%", kAlu},
                                        {"special function {:.0f}%", kSpecial},
                                        {"load and store {:.0f}%", kLoadStore}})},
      {"bandwidth",
       phrases(profile,
               {{"DRAM {:.0f}%", kDram}, {"L2 {:.0f}%", kL2}, {"L1 and shared {:.0f}%", kL1}})},
      {"hit rates", phrases(profile, {{"L1 {:.0f}%", kL1Hits}, {"L2 {:.0f}%", kL2Hits}})},
      {"bank conflicts", conflict_text(profile)},
      {"scheduler", phrases(profile, {{"issues in {:.0f}% of cycles", kIssue},
                                      {"has {:.1f} warps", kActiveWarps},
                                      {"{:.2f} of them ready", kEligibleWarps}})},
      {"warps wait", stall_text(profile)},
      {"occupancy", occupancy_text(profile)},
  };
}

std::optional<double> conflict_share(const KernelProfile& profile) {
  const auto conflicts = shared_count(profile, kBankConflicts);
  const double wavefronts = shared_count(profile, kSharedWavefronts).value_or(0);
  return conflicts && wavefronts > 0 ? std::optional(*conflicts / wavefronts) : std::nullopt;
}

std::string occupancy_limit(const KernelProfile& profile) {
  constexpr std::pair<const char*, Name> kLimits[] = {{"registers", kBlocksByRegisters},
                                                      {"shared memory", kBlocksByShared},
                                                      {"the block size", kBlocksByWarps},
                                                      {"blocks an SM", kBlocksBySm}};
  std::vector<std::string> tightest;
  double fewest = HUGE_VAL;
  for (const auto& [limit, name] : kLimits) {
    const std::optional<double> blocks = profile[name];
    if (!blocks || *blocks > fewest) continue;
    if (*blocks < fewest) tightest.clear();
    fewest = *blocks;
    tightest.emplace_back(limit);
  }
  return join(tightest, " and ");
}

}  // namespace hastu::lab
