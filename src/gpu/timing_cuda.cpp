#include <chrono>
#include <memory>
#include <thread>

#include "core/cuda_check.h"
#include "gpu/timing.h"

namespace hastu {
namespace {

constexpr std::chrono::milliseconds kRest{100};

class Event {
 public:
  Event() {
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreate(&event), "event creation");
    event_.reset(event, cudaEventDestroy);
  }

  void record(const Device& device) const {
    check_cuda(cudaEventRecord(event_.get(), device.stream()), "event recording");
  }

  double seconds_since(const Event& start) const {
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start.event_.get(), event_.get()), "timing");
    return milliseconds * 1e-3;
  }

 private:
  std::shared_ptr<CUevent_st> event_;
};

}  // namespace

std::vector<double> time_with_events(const Device& device, Calls calls, int replays) {
  const std::vector<Event> starts(replays);
  const std::vector<Event> stops(replays);
  for (const auto& call : calls) call();  // a graph's first launch also uploads it
  device.synchronize();
  std::this_thread::sleep_for(kRest);

  // The host never waits in between, so it stays ahead and its own time is not counted.
  size_t turn = 0;
  const int warm_ups = kWarmUpReplays * replays / kTimedReplays;
  for (int replay = 0; replay < warm_ups; ++replay) calls[turn++ % calls.size()]();
  for (int replay = 0; replay < replays; ++replay) {
    starts[replay].record(device);
    calls[turn++ % calls.size()]();
    stops[replay].record(device);
  }
  device.synchronize();

  std::vector<double> seconds(replays);
  for (int replay = 0; replay < replays; ++replay) {
    seconds[replay] = stops[replay].seconds_since(starts[replay]);
  }
  return seconds;
}

}  // namespace hastu
