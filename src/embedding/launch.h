// Launches the kernels of kernels/ on either device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/build_switches.h"
#include "core/device.h"
#include "embedding/kernels/thread_groups.h"

namespace hastu::embedding {

// How much of a GPU a launch takes. Background work gets a few SMs, which cooperative launches
// leave free.
enum class Occupancy { kWhole, kBackground };

// The GPU side, declared without CUDA's headers. gpu/launch.cu instantiates it for each kernel.
namespace gpu {

inline constexpr int kMostCooperativeBlocks = 1024;

template <class Body>
void launch_per_thread(const Device& device, int32_t items, const Body& body);

template <class Body>
void launch_per_warp(const Device& device, int32_t most_items, const Body& body,
                     Occupancy occupancy);

// `block_counts` is scratch: [kMostCooperativeBlocks].
template <class Body>
void launch_cooperative(const Device& device, int64_t threads, int32_t* block_counts,
                        const Body& body);

// A stable sort of pairs by their numbers, which are under `count`.
struct PairSort {
  int32_t count;
  const int32_t *numbers, *values;
  int32_t *sorted_numbers, *sorted_values;
};
size_t sort_bytes(int32_t most_pairs);
void sort(const Device& device, const PairSort& pairs, void* memory, size_t bytes);

}  // namespace gpu

template <class Body>
void launch_per_thread([[maybe_unused]] const Device& device, int32_t items, const Body& body) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::launch_per_thread(device, items, body);
  }
  for (int32_t item = 0; item < items; ++item) body(item);
}

// Where the count is in the device's memory, the body's items() gives it, up to `most_items`.
template <class Body>
void launch_per_warp([[maybe_unused]] const Device& device, int32_t most_items, const Body& body,
                     [[maybe_unused]] Occupancy occupancy = Occupancy::kWhole) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::launch_per_warp(device, most_items, body, occupancy);
  }
  constexpr int kChunk = 256;
  int32_t items = most_items;
  if constexpr (requires { body.items(); }) items = body.items();
#pragma omp parallel for schedule(dynamic, kChunk) if (items > 8 * kChunk)
  for (int32_t item = 0; item < items; ++item) body(item, SerialWarp());
}

// `threads` is how many the body could keep busy.
template <class Body>
void launch_cooperative([[maybe_unused]] const Device& device, [[maybe_unused]] int64_t threads,
                        [[maybe_unused]] int32_t* block_counts, const Body& body) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::launch_cooperative(device, threads, block_counts, body);
  }
  SerialGrid grid;
  body(grid);
}

}  // namespace hastu::embedding
