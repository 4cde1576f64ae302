#include "lab/profile/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/text.h"
#include "lab/profile/metrics.h"

namespace hastu::lab {
namespace {

struct Arithmetic {
  std::string name;
  double per_cycle = 0;  // operations
  double peak = 0;

  double share() const { return peak > 0 ? per_cycle / peak : 0; }
};

// `letter` begins the opcodes: f for FFMA, FADD and FMUL.
Arithmetic scalar_arithmetic(const KernelProfile& profile, const char* name, char letter) {
  const auto count = [&](const char* scope, const char* operation, const char* figure) {
    return profile[fmt::format("{}__sass_thread_inst_executed_op_{}{}_pred_on.sum.{}", scope,
                               letter, operation, figure)]
        .value_or(0);
  };
  const auto rate = [&](const char* operation) {
    return count("smsp", operation, "per_cycle_elapsed");
  };
  return {name, 2 * rate("fma") + rate("add") + rate("mul"),
          2 * count("sm", "fma", "peak_sustained")};
}

// The tensor counters overlap: one for a type, and others for its instructions and for sparsity,
// each with its own peak. The one nearest its peak is the true ceiling.
std::vector<Arithmetic> arithmetic_of(const KernelProfile& profile) {
  std::vector<Arithmetic> kinds{scalar_arithmetic(profile, "FP32", 'f'),
                                scalar_arithmetic(profile, "FP64", 'd')};
  for (const auto& [name, rate] : profile.metrics) {
    if (!name.starts_with("sm__ops_path_tensor_") || !name.ends_with(".sum.per_cycle_elapsed")) {
      continue;
    }
    const auto peak = profile[std::string(before(name, ".")) + ".sum.peak_sustained"];
    kinds.push_back(
        {"tensor " + std::string(before(after(name, "_src_"), "_.")), rate, peak.value_or(0)});
  }
  return kinds;
}

}  // namespace

std::optional<Roofline> roofline_of(const KernelProfile& profile) {
  const auto value = [&](std::string_view name) { return profile[name].value_or(0); };
  const std::vector<Arithmetic> kinds = arithmetic_of(profile);
  const Arithmetic& main = *std::ranges::max_element(kinds, {}, &Arithmetic::share);
  const Roofline roofline{main.name, main.per_cycle * value(metric::kClock),
                          main.peak * value(metric::kClock), value(metric::kDramRate),
                          value(metric::kDramPeakPerCycle) * value(metric::kDramClock)};
  const bool known =
      std::min({roofline.flops, roofline.peak_flops, roofline.bytes, roofline.peak_bytes}) > 0;
  return known ? std::optional(roofline) : std::nullopt;
}

}  // namespace hastu::lab
