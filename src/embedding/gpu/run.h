// The GPU side of embedding/run.h, declared without CUDA's headers. The .cu files of this folder
// instantiate it for each job.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/device.h"

namespace hastu::embedding {

// Of a GPU. Background work takes a few multiprocessors, which teams leave free.
enum class Share { kWhole, kBackground };

namespace gpu {

inline constexpr int kMostTeamBlocks = 1024;

template <class Job>
void run_threads(const Device& device, int32_t items, const Job& job);

template <class Job>
void run_warps(const Device& device, int32_t most_items, const Job& job, Share share);

// `block_counts` is scratch: [kMostTeamBlocks].
template <class Job>
void run_team(const Device& device, int64_t threads, int32_t* block_counts, const Job& job);

// A stable sort of pairs by their numbers, which are under `count`.
struct PairSort {
  int32_t count;
  const int32_t *numbers, *values;
  int32_t *sorted_numbers, *sorted_values;
};
size_t sort_bytes(int32_t most_pairs);
void sort(const Device& device, const PairSort& pairs, void* memory, size_t bytes);

}  // namespace gpu
}  // namespace hastu::embedding
