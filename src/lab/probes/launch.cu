// What starting a kernel costs, launched by itself and replayed in a graph.
#include <chrono>

#include "lab/probes/each_probe.h"
#include "lab/probes/names.h"

namespace hastu::lab::probes {
namespace {

constexpr int kKernels = 500;
constexpr int kRepeats = 25;

__global__ void do_nothing() {}

// `work` runs kKernels kernels. The host's clock times it, since a launch costs the host too.
Figure time_each(const Device& device, const char* name, const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  work();
  device.synchronize();
  std::vector<double> repeats(kRepeats);
  for (double& microseconds : repeats) {
    const Clock::time_point start = Clock::now();
    work();
    device.synchronize();
    microseconds =
        std::chrono::duration<double, std::micro>(Clock::now() - start).count() / kKernels;
  }
  return {name, names::kMicroseconds, summarise(std::move(repeats))};
}

}  // namespace

ProbeResult probe_launch(const Harness& harness) {
  const Device& device = harness.device();
  const auto launch_all = [&] {
    for (int kernel = 0; kernel < kKernels; ++kernel) harness.launch(do_nothing, {});
  };
  const auto await_each = [&] {
    for (int kernel = 0; kernel < kKernels; ++kernel) {
      harness.launch(do_nothing, {});
      device.synchronize();
    }
  };
  return {.method =
              "The host's time for each of 500 empty kernels: queued on a stream, replayed as one "
              "graph, and waited for one by one. The host's CPU and its load count too.",
          .figures = {time_each(device, "stream_launch", launch_all),
                      time_each(device, "graph_replay", device.capture(launch_all)),
                      time_each(device, "launch_and_wait", await_each)}};
}

}  // namespace hastu::lab::probes
