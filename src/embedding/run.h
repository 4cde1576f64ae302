// Runs the jobs of jobs/ on either device.
#pragma once

#include <cstdint>

#include "core/build_switches.h"
#include "core/device.h"
#include "embedding/gpu/run.h"
#include "embedding/kernels/team.h"

namespace hastu::embedding {

template <class Job>
void run_threads([[maybe_unused]] const Device& device, int32_t items, const Job& job) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::run_threads(device, items, job);
  }
  for (int32_t item = 0; item < items; ++item) job(item);
}

// A job whose count of items is in the device's memory has items(), which is at most `most_items`.
template <class Job>
void run_warps([[maybe_unused]] const Device& device, int32_t most_items, const Job& job,
               [[maybe_unused]] Share share = Share::kWhole) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::run_warps(device, most_items, job, share);
  }
  constexpr int kChunk = 256;
  int32_t items = most_items;
  if constexpr (requires { job.items(); }) items = job.items();
#pragma omp parallel for schedule(dynamic, kChunk) if (items > 8 * kChunk)
  for (int32_t item = 0; item < items; ++item) job(item, SerialLanes());
}

// `threads` is how many the job could keep busy.
template <class Job>
void run_team([[maybe_unused]] const Device& device, [[maybe_unused]] int64_t threads,
              [[maybe_unused]] int32_t* block_counts, const Job& job) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::run_team(device, threads, block_counts, job);
  }
  SerialTeam team;
  job(team);
}

}  // namespace hastu::embedding
