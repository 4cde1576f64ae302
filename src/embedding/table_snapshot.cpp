// Between a table's memory and snapshots.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "embedding/launch.h"
#include "embedding/storage.h"
#include "embedding/table.h"

namespace hastu::embedding {
namespace {

using Scores = std::vector<int64_t>;

// A directory's entries, by ascending key.
struct Listing {
  std::vector<int64_t> all_keys;
  // Of those that were asked for.
  std::vector<int32_t> slots;
  std::vector<int64_t> keys;
  Scores frequencies, last_uses;
};

Listing list_entries(const Storage& storage, const Directory& directory, int64_t used_since) {
  const int32_t size = storage.fetch(directory.state).size;
  const std::vector<int64_t> keys = storage.fetch(directory.keys, size);
  const Scores frequencies = storage.fetch(directory.frequencies, size);
  const Scores last_uses = storage.fetch(directory.last_uses, size);
  std::vector<std::pair<int64_t, int32_t>> order(size);
  for (int32_t slot = 0; slot < size; ++slot) order[slot] = {keys[slot], slot};
  std::ranges::sort(order);

  Listing listing;
  listing.all_keys.reserve(size);
  for (const auto& [key, slot] : order) {
    listing.all_keys.push_back(key);
    if (last_uses[slot] < used_since) continue;
    listing.slots.push_back(slot);
    listing.keys.push_back(key);
    listing.frequencies.push_back(frequencies[slot]);
    listing.last_uses.push_back(last_uses[slot]);
  }
  return listing;
}

// One of a snapshot's lists of floats, and where a record holds it.
struct RecordPart {
  std::vector<float> Snapshot::*list;
  int64_t offset, floats;
};

std::vector<RecordPart> parts_of(const TableConfig& config) {
  const int width = config.width;
  const RecordPart row{&Snapshot::rows, 0, width};
  if (config.optimizer == Optimizer::kSgd) return {row};
  if (config.optimizer == Optimizer::kRowwiseAdagrad)
    return {row, {&Snapshot::square_sums, width, 1}};
  return {
      row, {&Snapshot::first_moments, width, width}, {&Snapshot::second_moments, 2 * width, width}};
}

// Moves the records of `slots` through a small buffer on the device, since the table may fill it.
// visit(index in `slots`, record) reads or writes each one in host memory.
template <class Visit>
void transfer(const Storage& storage, const std::vector<int32_t>& slots, bool into_table,
              Visit visit) {
  constexpr int64_t kBufferFloats = 1 << 22;
  const int64_t stride = storage.view.rows.stride;
  const int64_t piece = std::min(ceil_div(kBufferFloats, stride), std::ssize(slots));
  Arena arena(storage.device);
  auto* const piece_slots = arena.zeros(DType::kI32, {piece}).data<int32_t>();
  auto* const buffer = arena.zeros(DType::kF32, {piece, stride}).data<float>();
  const CopyRecords copy{storage.view.rows, piece_slots, buffer, into_table};

  for (int64_t first = 0; first < std::ssize(slots); first += piece) {
    const auto count = static_cast<int32_t>(std::min(piece, std::ssize(slots) - first));
    storage.send(&slots[first], count, piece_slots);
    if (!into_table) launch_per_warp(storage.device, count, copy);
    std::vector<float> records =
        into_table ? std::vector<float>(count * stride) : storage.fetch(buffer, count * stride);
    for (int32_t index = 0; index < count; ++index) visit(first + index, &records[index * stride]);
    if (!into_table) continue;
    storage.send(records.data(), records.size(), buffer);
    launch_per_warp(storage.device, count, copy);
  }
  storage.device.synchronize();
}

Changes export_used_since(const Storage& storage, int64_t time) {
  const TableState state = storage.fetch(storage.view.state);
  const DirectoryState totals = storage.fetch(storage.view.directory.state);
  Listing held = list_entries(storage, storage.view.directory, time);
  Listing waiting;
  if (storage.has_counters()) waiting = list_entries(storage, storage.view.counters, time);

  Snapshot snapshot{.keys = std::move(held.keys),
                    .frequencies = std::move(held.frequencies),
                    .last_uses = std::move(held.last_uses),
                    .counter_keys = std::move(waiting.keys),
                    .counter_frequencies = std::move(waiting.frequencies),
                    .counter_last_uses = std::move(waiting.last_uses),
                    .batches = state.batches,
                    .steps = state.steps,
                    .inserted = totals.inserted,
                    .evicted = totals.evicted,
                    .overflowed = totals.overflowed};
  const std::vector<RecordPart> parts = parts_of(storage.config);
  for (const RecordPart& part : parts)
    (snapshot.*part.list).resize(held.slots.size() * part.floats);
  transfer(storage, held.slots, /*into_table=*/false, [&](int64_t index, const float* record) {
    for (const RecordPart& part : parts) {
      std::copy_n(record + part.offset, part.floats, &(snapshot.*part.list)[index * part.floats]);
    }
  });
  return {std::move(snapshot), std::move(held.all_keys), std::move(waiting.all_keys)};
}

void check_fit(const Storage& storage, const Snapshot& snapshot) {
  const TableConfig& config = storage.config;
  const int64_t keys = std::ssize(snapshot.keys);
  if (std::ssize(snapshot.rows) != keys * config.width) {
    throw InputError(fmt::format("the saved rows have width {}, but the table's is {}",
                                 std::ssize(snapshot.rows) / keys, config.width));
  }
  if (keys > config.capacity) {
    throw InputError(
        fmt::format("{} keys were saved, but the table's capacity is {}", keys, config.capacity));
  }
  if (storage.has_counters() &&
      std::ssize(snapshot.counter_keys) > storage.view.counters.capacity) {
    throw InputError(fmt::format("{} counters were saved, but the table's counter_capacity is {}",
                                 snapshot.counter_keys.size(), storage.view.counters.capacity));
  }
  if (config.optimizer == Optimizer::kAdam && !snapshot.square_sums.empty()) {
    throw InputError("the saved state is row-wise Adagrad's, but the table's optimiser is Adam");
  }
  if (config.optimizer == Optimizer::kRowwiseAdagrad && !snapshot.first_moments.empty()) {
    throw InputError("the saved state is Adam's, but the table's optimiser is row-wise Adagrad");
  }
}

// The slot of each key. With a host tier the most frequent get the first, which are on the device.
std::vector<int32_t> choose_slots(size_t keys, const Scores& frequencies, bool by_frequency) {
  std::vector<int32_t> order(keys);
  std::iota(order.begin(), order.end(), 0);
  if (!by_frequency || frequencies.empty()) return order;
  std::ranges::stable_sort(order, std::greater(), [&](int32_t key) { return frequencies[key]; });
  std::vector<int32_t> slots(keys);
  for (size_t slot = 0; slot < keys; ++slot) slots[order[slot]] = static_cast<int32_t>(slot);
  return slots;
}

void fill_directory(const Storage& storage, const Directory& directory,
                    const std::vector<int32_t>& slots, const std::vector<int64_t>& keys,
                    const Scores& frequencies, const Scores& last_uses, DirectoryState state) {
  const auto send = [&](const std::vector<int64_t>& values, int64_t* to) {
    std::vector<int64_t> by_slot(slots.size());
    for (size_t index = 0; index < values.size(); ++index) by_slot[slots[index]] = values[index];
    storage.send(by_slot.data(), by_slot.size(), to);
  };
  send(keys, directory.keys);
  send(frequencies, directory.frequencies);
  send(last_uses, directory.last_uses);
  state.size = static_cast<int32_t>(keys.size());
  storage.send(&state, 1, directory.state);
  launch_per_thread(storage.device, state.size, LinkSlots{directory});
}

int64_t highest(const Scores& scores) {
  return scores.empty() ? 0 : std::ranges::max(scores);
}

}  // namespace

Snapshot Table::export_snapshot() const {
  return export_used_since(*storage_, 0).changed;
}

Changes Table::export_changes() const {
  return export_used_since(*storage_, storage_->fetch(storage_->view.state).changed_since);
}

void Table::forget_changes() {
  TableState state = storage_->fetch(storage_->view.state);
  state.changed_since = state.batches + 1;
  storage_->send(&state, 1, storage_->view.state);
}

void Table::import_snapshot(const Snapshot& snapshot) {
  Storage& storage = *storage_;
  validate(snapshot);
  check_fit(storage, snapshot);
  storage.clear();

  // Moments that start from zero need the bias correction of the first steps.
  const bool fresh_moments = storage.config.optimizer == Optimizer::kAdam &&
                             snapshot.first_moments.size() != snapshot.rows.size();
  const TableState state{.batches = snapshot.batches,
                         .steps = fresh_moments ? 0 : snapshot.steps,
                         .frequency_bound = std::max(highest(snapshot.frequencies),
                                                     highest(snapshot.counter_frequencies))};
  storage.send(&state, 1, storage.view.state);

  const std::vector<int32_t> slots =
      choose_slots(snapshot.keys.size(), snapshot.frequencies, storage.has_host_tier());
  fill_directory(storage, storage.view.directory, slots, snapshot.keys, snapshot.frequencies,
                 snapshot.last_uses,
                 {.inserted = snapshot.inserted,
                  .evicted = snapshot.evicted,
                  .overflowed = snapshot.overflowed});
  if (storage.has_counters()) {
    fill_directory(storage, storage.view.counters,
                   choose_slots(snapshot.counter_keys.size(), {}, false), snapshot.counter_keys,
                   snapshot.counter_frequencies, snapshot.counter_last_uses, {});
  }
  const std::vector<RecordPart> parts = parts_of(storage.config);
  transfer(storage, slots, /*into_table=*/true, [&](int64_t index, float* record) {
    for (const RecordPart& part : parts) {
      const std::vector<float>& list = snapshot.*part.list;
      if (!list.empty()) std::copy_n(&list[index * part.floats], part.floats, record + part.offset);
    }
  });
}

int64_t Table::count_in_host_memory(const std::vector<int64_t>& keys) const {
  const Storage& storage = *storage_;
  if (!storage.has_host_tier()) return 0;
  RowStore rows = storage.view.rows;
  std::vector<int32_t> lines = storage.fetch(rows.lines, storage.config.capacity);
  std::vector<LineState> states = storage.fetch(rows.states, rows.line_count);
  rows.lines = lines.data();
  rows.states = states.data();
  const Listing held = list_entries(storage, storage.view.directory, 0);
  return std::ranges::count_if(keys, [&](int64_t key) {
    const auto at = std::ranges::lower_bound(held.keys, key);
    if (at == held.keys.end() || *at != key) return false;
    const int32_t slot = held.slots[at - held.keys.begin()];
    return rows.record(slot) == rows.host_record(slot);
  });
}

}  // namespace hastu::embedding
