#include "gpu/timing.h"

#include <algorithm>
#include <chrono>

#include "core/build_switches.h"

namespace hastu {
namespace {

constexpr double kCpuSeconds = 0.5;  // after which no more timed calls are started

std::vector<double> time_with_clock(Calls calls) {
  calls[0]();  // to warm up
  std::vector<double> seconds;
  for (double spent = 0; spent < kCpuSeconds && std::ssize(seconds) < kTimedReplays;) {
    const auto start = std::chrono::steady_clock::now();
    calls[(seconds.size() + 1) % calls.size()]();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    spent += seconds.emplace_back(elapsed.count());
  }
  return seconds;
}

std::vector<double> time_replays([[maybe_unused]] const Device& device, Calls calls) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return time_with_events(device, calls);
  }
  return time_with_clock(calls);
}

}  // namespace

double median_seconds(const Device& device, Calls calls) {
  std::vector<double> seconds = time_replays(device, calls);
  std::ranges::sort(seconds);
  return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

}  // namespace hastu
