// How every benchmark is timed.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/device.h"

namespace hastu {

inline constexpr int kWarmUpReplays = 5;
inline constexpr int kTimedReplays = 30;

// Calls that do the same work on different memory. They take turns, so that none finds its inputs
// in a cache. The first is always among those that run.
using Calls = std::span<const std::function<void()>>;

// The median time of a call. On a GPU the calls are graphs; after a rest, which lets the clock
// recover, and the warm-up, CUDA events time each replay. The CPU stops early when calls are slow.
double median_seconds(const Device& device, Calls calls);

// Only in the CUDA build: the seconds that each timed replay took, by CUDA events. Fewer replays
// get a shorter warm-up.
std::vector<double> time_with_events(const Device& device, Calls calls,
                                     int replays = kTimedReplays);

}  // namespace hastu
