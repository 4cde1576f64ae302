// A table's calls on keys. Those on rows are in table_rows.cpp, and snapshots in
// table_snapshot.cpp.
#include "embedding/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/build_switches.h"
#include "core/error.h"
#include "embedding/kernels/find.h"
#include "embedding/launch.h"
#include "embedding/storage.h"

namespace hastu::embedding {
namespace {

// So that a large table has many threads for eviction, even if its batches are small.
constexpr int kSlotsPerThread = 32;

int64_t rows_within_budget(const Device& device, const TableConfig& config) {
  validate(config);
  if (!device.is_cuda() || !config.gpu_bytes) return config.capacity;
  return *config.gpu_bytes / (record_floats(config) * int64_t{sizeof(float)});
}

KeyList list_of(const Keys& keys, int32_t most) {
  const Tensor& values = keys.values;
  if (values.rank() != 1 || values.dtype() != DType::kI64 || !values.dense()) {
    throw InputError(fmt::format("keys must be a dense I64 list, got {} {}",
                                 name_of(values.dtype()), to_string(values.shape())));
  }
  if (values.size(0) > most) {
    throw InputError(fmt::format("there is room for {} keys, got {}", most, values.size(0)));
  }
  return {values.data<int64_t>(), keys.count, static_cast<int32_t>(values.size(0)), keys.repeats,
          keys.most_occurrences};
}

void copy_moves(const Device& device, const Storage& storage, bool only_outdated,
                Occupancy occupancy) {
  const RowStore& rows = storage.view.rows;
  if (rows.stride % kVec4 == 0) {
    launch_per_warp(device, rows.line_count,
                    CopyMoves<true>{rows, storage.migration, only_outdated}, occupancy);
  } else {
    launch_per_warp(device, rows.line_count,
                    CopyMoves<false>{rows, storage.migration, only_outdated}, occupancy);
  }
}

}  // namespace

Table::Table(const Device& device, const TableConfig& config)
    : Table(device, config, rows_within_budget(device, config)) {}

Table::Table(const Device& device, const TableConfig& config, int64_t device_rows)
    : storage_(std::make_unique<Storage>(device, config, device_rows)) {}

Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

const TableConfig& Table::config() const {
  return storage_->config;
}

void Table::use_stream_of(const Device& device) {
  if (device.is_cuda() != storage_->device.is_cuda()) {
    throw InputError(fmt::format("a table on {} cannot work on {}", storage_->device.description(),
                                 device.description()));
  }
  storage_->device = device;
}

void Table::find(const Keys& keys, Access access, Found& found) {
  const Device& device = storage_->device;
  const TableView& view = storage_->view;
  Batch& batch = *found.batch_;
  const KeyList list = list_of(keys, batch.most_keys);
  batch.origin = storage_->identity;
  batch.size = list.most;
  batch.counted = keys.count != nullptr;
  batch.uses = keys.repeats != nullptr ? batch.repeat_sums : batch.occurrences;
  batch.training = access == Access::kTraining;

  if (!batch.training) {
    return launch_cooperative(device, list.most, batch.block_counts,
                              FindForEvaluation{view.directory, list, batch});
  }
  const int32_t slots = std::max(view.directory.capacity, view.counters.capacity);
  const int32_t threads = std::max(list.most, slots / kSlotsPerThread);
  if (storage_->has_counters()) {
    launch_cooperative(device, threads, batch.block_counts,
                       FindForTraining<true>{view, list, batch});
  } else {
    launch_cooperative(device, threads, batch.block_counts,
                       FindForTraining<false>{view, list, batch});
  }
}

void Table::prefetch(const Keys& keys) {
  const Storage& storage = *storage_;
  const Device& device = storage.device;
  const KeyList list = list_of(keys, INT32_MAX / 2);
  if (!storage.has_host_tier() || storage.view.rows.line_count == 0) return;

  if constexpr (kWithCuda) {
    if (storage.side) storage.side->finish_before(device);
  }
  copy_moves(device, storage, /*only_outdated=*/true, Occupancy::kWhole);
  launch_cooperative(device, list.most, storage.block_counts,
                     PlanMoves{storage.view.directory, storage.view.rows, storage.migration, list});
  if constexpr (kWithCuda) {
    if (storage.side) storage.side->start_after(device);
  }
  copy_moves(storage.side ? storage.side->device() : device, storage, /*only_outdated=*/false,
             Occupancy::kBackground);
}

Counts Table::counts() const {
  const DirectoryState state = storage_->fetch(storage_->view.directory.state);
  return {state.size, state.inserted, state.evicted, state.overflowed};
}

}  // namespace hastu::embedding
