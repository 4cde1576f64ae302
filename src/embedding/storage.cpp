#include "embedding/storage.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/host_memory.h"
#include "core/structs.h"
#include "embedding/launch.h"

namespace hastu::embedding {
namespace {

template <class T>
void allocate(Arena& arena, T*& list, int64_t count) {
  list = allocate_structs<T>(arena, count).template data<T>();
}

Directory make_directory(Arena& arena, int64_t capacity, Eviction eviction) {
  Directory directory{.capacity = static_cast<int32_t>(capacity),
                      .buckets = static_cast<uint32_t>(2 * capacity),
                      .by_frequency = eviction == Eviction::kLfu,
                      .shortlist_capacity = static_cast<int32_t>(capacity / 4)};
  allocate(arena, directory.heads, directory.buckets);
  allocate(arena, directory.next, capacity);
  allocate(arena, directory.keys, capacity);
  allocate(arena, directory.frequencies, capacity);
  allocate(arena, directory.last_uses, capacity);
  allocate(arena, directory.shortlist, directory.shortlist_capacity);
  allocate(arena, directory.state, 1);
  return directory;
}

void add_host_tier(Storage& storage) {
  RowStore& rows = storage.view.rows;
  const size_t bytes = storage.config.capacity * rows.stride * sizeof(float);
  storage.host_memory = try_allocate_host(storage.device, bytes);
  if (!storage.host_memory) {
    throw OutOfMemory(fmt::format(
        "out of host memory: a table of {} rows needs {:.2f} GiB pinned, and {:.2f} GiB are free",
        storage.config.capacity, bytes / 0x1p30, host_free_bytes() / 0x1p30));
  }
  rows.host = static_cast<float*>(storage.host_memory.get());
  allocate(storage.arena, rows.lines, storage.config.capacity);
  allocate(storage.arena, rows.owners, rows.line_count);
  allocate(storage.arena, rows.states, rows.line_count);
  allocate(storage.arena, storage.migration.state, 1);
  allocate(storage.arena, storage.migration.free_lines, rows.line_count);
  allocate(storage.arena, storage.migration.moves, rows.line_count);
  allocate(storage.arena, storage.migration.asked_in, rows.line_count);
  allocate(storage.arena, storage.block_counts, gpu::kMostCooperativeBlocks);
  if constexpr (kWithCuda) {
    if (storage.device.is_cuda()) storage.side = SideStream::create();
  }
}

template <class T>
void fill(const Device& device, T* list, int byte, size_t count) {
  device.fill_bytes(list, byte, count * sizeof(T));
}

constexpr int kByteOfNone = 0xff;

void clear_directory(const Device& device, const Directory& directory) {
  fill(device, directory.heads, kByteOfNone, directory.buckets);
  fill(device, directory.state, 0, 1);
}

}  // namespace

int32_t record_floats(const TableConfig& config) {
  if (config.optimizer == Optimizer::kSgd) return config.width;
  if (config.optimizer == Optimizer::kAdam) return 3 * config.width;
  return config.width + (config.width % kVec4 == 0 ? kVec4 : 1);  // rows stay aligned to 16 bytes
}

Storage::Storage(const Device& on, const TableConfig& table_config, int64_t device_rows)
    : device(on), config(table_config), arena(on) {
  validate(config);
  view.admission_threshold = config.admission_threshold;
  view.initial_values = RandomKey(config.seed);
  view.initial_bound = config.initial_bound;
  view.beta1 = config.beta1;
  view.beta2 = config.beta2;
  view.epsilon = config.epsilon;

  RowStore& rows = view.rows;
  rows.width = config.width;
  rows.stride = record_floats(config);
  rows.line_count = static_cast<int32_t>(std::clamp<int64_t>(device_rows, 0, config.capacity));
  rows.cache = arena.zeros(DType::kF32, {rows.line_count, rows.stride}).data<float>();
  if (rows.line_count < config.capacity) add_host_tier(*this);

  allocate(arena, view.state, 1);
  view.directory = make_directory(arena, config.capacity, config.eviction);
  if (has_counters()) {
    view.counters = make_directory(arena, counter_capacity_of(config), Eviction::kLru);
  }
  clear();
  device.synchronize();
}

void Storage::clear() {
  static std::atomic<uint64_t> identities;
  identity = ++identities;
  fill(device, view.state, 0, 1);
  clear_directory(device, view.directory);
  if (has_counters()) clear_directory(device, view.counters);
  if (!has_host_tier()) return;

  if constexpr (kWithCuda) {
    if (side) side->finish_before(device);
  }
  fill(device, migration.state, 0, 1);
  fill(device, migration.asked_in, 0, view.rows.line_count);
  fill(device, view.rows.lines, kByteOfNone, config.capacity);
  launch_per_thread(device, view.rows.line_count, ResetLines{view.rows});
}

}  // namespace hastu::embedding
