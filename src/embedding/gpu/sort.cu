#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "core/cuda_check.h"
#include "embedding/launch.h"

namespace hastu::embedding::gpu {
namespace {

// With no memory, it only says how much it needs.
void sort_with_cub(cudaStream_t stream, const PairSort& pairs, void* memory, size_t& bytes) {
  const int bits = std::bit_width(static_cast<uint32_t>(pairs.count - 1) | 1);
  check_cuda(cub::DeviceRadixSort::SortPairs(
                 memory, bytes, reinterpret_cast<const uint32_t*>(pairs.numbers),
                 reinterpret_cast<uint32_t*>(pairs.sorted_numbers), pairs.values,
                 pairs.sorted_values, pairs.count, 0, bits, stream),
             "sorting a batch of keys");
}

}  // namespace

size_t sort_bytes(int32_t most_pairs) {
  size_t bytes = 0;
  sort_with_cub(nullptr, {.count = most_pairs}, nullptr, bytes);
  return bytes;
}

void sort(const Device& device, const PairSort& pairs, void* memory, size_t bytes) {
  sort_with_cub(device.stream(), pairs, memory, bytes);
}

}  // namespace hastu::embedding::gpu
