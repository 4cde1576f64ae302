#include "lab/profile/stalls.h"

#include <algorithm>
#include <utility>

#include "lab/profile/metrics.h"

namespace hastu::lab {
namespace {

struct Reason {
  std::string_view name;
  std::string_view cause;
  std::string_view advice;
};

constexpr Reason kReasons[] = {
    {"long_scoreboard", "global or local memory, or an mbarrier",
     "Ask for data earlier: keep more loads in flight, or add stages of cp.async or TMA. Check for "
     "spills with 'hastu lab inspect'."},
    {"short_scoreboard", "shared memory or a special function",
     "Put independent work between a shared load or special function and its first use."},
    {"lg_throttle", "room in the queue of global accesses",
     "Make fewer and wider global accesses: 16 bytes a thread, side by side across the warp."},
    {"mio_throttle", "room in the queue of shared accesses and special functions",
     "Make fewer and wider shared accesses, and keep reused values in registers."},
    {"tex_throttle", "room in the queue of texture and FP64 instructions",
     "Use fewer texture fetches; check for doubles that could be floats."},
    {"barrier", "other warps at a barrier",
     "Even out the warps' work between barriers, or let other warps or blocks run meanwhile."},
    {"math_pipe_throttle", "a busy arithmetic unit",
     "Interleave instructions for different units, or move work to an idle one."},
    {"wait", "the last instruction's result",
     "Unroll to get independent chains of arithmetic, or run more warps."},
    {"gmma", "wgmma", "Issue the next wgmma before waiting for the last, or add a warpgroup."},
    {"membar", "a memory fence", "Use fewer fences, or fences of a narrower scope."},
    {"no_instruction", "instruction fetch",
     "Shrink the main loop: unroll less, and keep rare paths out of it."},
    {"branch_resolving", "a branch", "Unroll short loops, and replace branches with selects."},
    {"imc_miss", "the constant cache", "Have all threads of a warp read the same constant."},
    {"drain", "their last stores", "Coalesce the final stores, or give each block more work."},
    {"dispatch_stall", "the dispatcher", ""},
    {"sleeping", "the end of a sleep", ""},
    {"not_selected", "their turn", ""},
};

}  // namespace

std::vector<Stall> stalls_of(const KernelProfile& profile) {
  std::vector<Stall> stalls;
  const double cycles = profile[metric::kCyclesPerInstruction].value_or(0);
  if (cycles <= 0) return stalls;
  for (const auto& [name, value] : profile.metrics) {
    if (!name.starts_with(metric::kStallPrefix) || !name.ends_with(metric::kStallSuffix)) continue;
    std::string reason = name.substr(0, name.size() - metric::kStallSuffix.size());
    reason.erase(0, metric::kStallPrefix.size());
    if (reason == "selected") continue;  // the cycle in which it does issue
    const Reason* known = std::ranges::find(kReasons, reason, &Reason::name);
    const Reason entry = known != std::end(kReasons) ? *known : Reason{reason, reason};
    stalls.push_back({reason, value / cycles, std::string(entry.cause), entry.advice});
  }
  std::ranges::stable_sort(stalls, std::greater(), &Stall::share);
  return stalls;
}

std::string reason_in_column(std::string_view label) {
  constexpr std::pair<std::string_view, std::string_view> kShortened[] = {
      {"long_sb", "long_scoreboard"}, {"short_sb", "short_scoreboard"},
      {"lg", "lg_throttle"},          {"mio", "mio_throttle"},
      {"tex", "tex_throttle"},        {"math", "math_pipe_throttle"},
      {"no_inst", "no_instruction"},  {"imc", "imc_miss"},
      {"dispatch", "dispatch_stall"}, {"sleep", "sleeping"}};
  for (const auto& [shortened, reason] : kShortened) {
    if (label == shortened) return std::string(reason);
  }
  return std::string(label);
}

}  // namespace hastu::lab
