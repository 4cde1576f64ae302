#include <fmt/format.h>

#include <algorithm>

#include "core/build_switches.h"
#include "core/error.h"
#include "embedding/kernels/eviction.h"
#include "embedding/kernels/update.h"
#include "embedding/launch.h"
#include "embedding/table.h"

namespace hastu::embedding {
namespace {

constexpr int64_t kMostKeys = 1'000'000'000;  // twice as many cells are counted in 32 bits

// Points the batch's lists into the memory at `address`, and returns the bytes that they take.
size_t lay_out([[maybe_unused]] const Device& device, uintptr_t address, const TableConfig& config,
               int64_t most_keys, Batch& batch) {
  validate(config);
  if (most_keys < 0 || most_keys > kMostKeys) {
    throw InputError(fmt::format("a batch has 0 to {} keys, got {}", kMostKeys, most_keys));
  }
  batch.most_keys = static_cast<int32_t>(most_keys);
  batch.width = config.width;
  const int32_t keys = std::max(batch.most_keys, 1);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) batch.sort_bytes = gpu::sort_bytes(keys);
  }

  size_t bytes = 0;
  const auto take = [&]<class T>(T*& list, size_t count) {
    list = reinterpret_cast<T*>(address + bytes);
    bytes += round_up(count * sizeof(T), 256);
  };
  take(batch.state, 1);
  take(batch.keys, keys);
  for (int32_t** list :
       {&batch.numbers, &batch.occurrences, &batch.slots, &batch.repeat_sums, &batch.first_list,
        &batch.second_list, &batch.third_list, &batch.fourth_list}) {
    take(*list, keys);
  }
  take(batch.cells, size_t{2} * keys);
  take(batch.histogram, kDigits);
  take(batch.block_counts, gpu::kMostCooperativeBlocks);
  take(batch.run_sums, static_cast<size_t>(run_sum_count(keys)) * config.width);
  take(batch.sort_memory, batch.sort_bytes);
  return bytes;
}

void* allocate(Arena& arena, size_t bytes) {
  return arena.zeros(DType::kU8, {static_cast<int64_t>(bytes)}).data();
}

}  // namespace

size_t Found::bytes(const Device& device, const TableConfig& config, int64_t most_keys) {
  Batch unused{};
  return lay_out(device, 0, config, most_keys, unused);
}

Found::Found(const Device& device, void* memory, const TableConfig& config, int64_t most_keys)
    : batch_(std::make_shared<Batch>()) {
  lay_out(device, reinterpret_cast<uintptr_t>(memory), config, most_keys, *batch_);
}

Found::Found(Arena& arena, const TableConfig& config, int64_t most_keys)
    : Found(arena.device(), allocate(arena, bytes(arena.device(), config, most_keys)), config,
            most_keys) {}

const int32_t* Found::numbers() const {
  return batch_->numbers;
}

const int64_t* Found::distinct_keys() const {
  return batch_->keys;
}

const int32_t* Found::occurrences() const {
  return batch_->occurrences;
}

const int32_t* Found::distinct_count() const {
  return &batch_->state->distinct;
}

}  // namespace hastu::embedding
