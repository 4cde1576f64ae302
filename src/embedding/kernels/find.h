// Table::find(): one cooperative kernel, which ends early if it meets no new key.
//
//   number the distinct keys -> look them up -> count the absent -> evict -> insert -> initialise
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/eviction.h"
#include "embedding/kernels/table_view.h"

namespace hastu::embedding {

// Fills in the batch's numbers, keys, occurrences and uses, and returns the count of distinct keys.
//
// A cell of the open-addressed scratch table holds the earliest position of one key, so the outcome
// does not depend on which thread comes first.
template <class Grid>
HASTU_HOST_DEVICE int32_t deduplicate(Grid& grid, const KeyList& list, const Batch& batch) {
  const int32_t count = list.size();
  const uint32_t cells = 2 * static_cast<uint32_t>(count);
  int32_t* const cell_of = batch.first_list;
  grid.for_each(cells, [&](int64_t cell) { batch.cells[cell] = kNone; });

  const auto enter = [&](int32_t position) {
    const int64_t key = list.values[position];
    for (uint32_t cell = bucket_of(key, cells);; cell = cell + 1 == cells ? 0 : cell + 1) {
      int32_t holder = batch.cells[cell];
      if (holder == kNone) holder = atomic::compare_and_swap(batch.cells[cell], kNone, position);
      if (holder != kNone && list.values[holder] != key) continue;
      if (position < holder) atomic::min(batch.cells[cell], position);
      cell_of[position] = static_cast<int32_t>(cell);
      return;
    }
  };
  // Frequent keys are among the first few thousand. Once those are inserted, their other
  // occurrences only read, instead of contending for one atomic.
  constexpr int32_t kFirstWave = 4096;
  const int32_t first_wave = count > 8 * kFirstWave ? kFirstWave : 0;
  if (first_wave > 0) grid.for_each(first_wave, enter);
  grid.for_each(count - first_wave, [&](int32_t item) { enter(first_wave + item); });

  int32_t distinct = grid.select(
      count, [&](int32_t position) { return batch.cells[cell_of[position]] == position; },
      [&](int32_t position, int32_t number) {
        batch.numbers[position] = number;
        batch.keys[number] = list.values[position];
        batch.occurrences[number] = 0;
      });
  grid.histogram(
      count,
      [&](int32_t position) {
        const int32_t first = batch.cells[cell_of[position]];
        const int32_t number = batch.numbers[first];
        if (first != position) batch.numbers[position] = number;
        return number;
      },
      batch.occurrences);
  if (list.repeats != nullptr) {
    grid.for_each(distinct, [&](int32_t number) { batch.uses[number] = 0; });
    grid.for_each(count, [&](int32_t position) {
      atomic::add(batch.uses[batch.numbers[position]], list.repeats[position]);
    });
  }
  return distinct;
}

struct FindForEvaluation {
  Directory directory;
  KeyList keys;
  Batch batch;

  template <class Grid>
  HASTU_HOST_DEVICE void operator()(Grid& grid) const {
    const int32_t distinct = deduplicate(grid, keys, batch);
    grid.once([&] { batch.state->distinct = distinct; });
    grid.for_each(distinct, [&](int32_t number) {
      batch.slots[number] = directory.find(batch.keys[number]);
    });
  }
};

template <bool kWithAdmission>
struct FindForTraining {
  TableView table;
  KeyList keys;
  Batch batch;

  template <class Grid>
  HASTU_HOST_DEVICE void operator()(Grid& grid) const {
    const int32_t distinct = deduplicate(grid, keys, batch);
    const ScoreBounds bounds{table.state->frequency_bound + keys.occurrence_bound(),
                             table.state->batches + 1};
    grid.for_each(distinct, [&](int32_t number) {
      batch.slots[number] = table.directory.use(batch.keys[number], batch.uses[number], bounds.now);
    });
    grid.once([&] {
      table.state->batches = bounds.now;
      table.state->frequency_bound = bounds.frequency;
      *batch.state = {distinct, bounds.now};
    });

    int32_t* const absent = batch.first_list;
    int32_t absent_count = grid.select(
        distinct, [&](int32_t number) { return batch.slots[number] == kNone; },
        [&](int32_t number, int32_t index) { absent[index] = number; });
    if (absent_count == 0) return;

    int32_t* const admitted = kWithAdmission ? batch.second_list : absent;
    int32_t admitted_count = absent_count;
    if constexpr (kWithAdmission)
      admitted_count = admit(grid, absent, absent_count, bounds, admitted);

    int32_t inserted = insert(grid, table.directory, admitted, admitted_count,
                              distinct - absent_count, bounds, [&](int32_t number, int32_t slot) {
                                batch.slots[number] = slot;
                                table.directory.frequencies[slot] = seen(number);
                                if (has_counter(number))
                                  table.counters.frequencies[counter_slots()[number]] = 0;
                                table.rows.note_write(slot);
                              });
    initialise(grid, admitted, inserted);
  }

 private:
  // By number, for absent keys.
  HASTU_HOST_DEVICE int32_t* counter_slots() const { return batch.third_list; }
  HASTU_HOST_DEVICE bool has_counter(int32_t number) const {
    return kWithAdmission && counter_slots()[number] != kNone;
  }
  HASTU_HOST_DEVICE int64_t seen(int32_t number) const {
    return has_counter(number) ? table.counters.frequencies[counter_slots()[number]]
                               : batch.uses[number];
  }

  // Counts the absent keys, and lists those that have reached the threshold.
  template <class Grid>
  HASTU_HOST_DEVICE int32_t admit(Grid& grid, const int32_t* absent, int32_t count,
                                  const ScoreBounds& bounds, int32_t* admitted) const {
    grid.for_each(count, [&](int32_t index) {
      const int32_t number = absent[index];
      counter_slots()[number] =
          table.counters.use(batch.keys[number], batch.uses[number], bounds.now);
    });
    int32_t* const uncounted = admitted;
    int32_t uncounted_count = grid.select(
        count, [&](int32_t index) { return !has_counter(absent[index]); },
        [&](int32_t index, int32_t to) { uncounted[to] = absent[index]; });
    insert(grid, table.counters, uncounted, uncounted_count, count - uncounted_count, bounds,
           [&](int32_t number, int32_t slot) {
             counter_slots()[number] = slot;
             table.counters.frequencies[slot] = batch.uses[number];
           });
    return grid.select(
        count, [&](int32_t index) { return seen(absent[index]) >= table.admission_threshold; },
        [&](int32_t index, int32_t to) { admitted[to] = absent[index]; });
  }

  // Gives slots to as many of the listed numbers as fit beside the `kept` keys of this batch that
  // have one, and returns how many. settle(number, slot) sets the frequency.
  template <class Grid, class Settle>
  HASTU_HOST_DEVICE int32_t insert(Grid& grid, const Directory& directory, const int32_t* numbers,
                                   int32_t count, int32_t kept, const ScoreBounds& bounds,
                                   Settle settle) const {
    const int32_t size = directory.state->size;
    const int32_t inserted = lesser(count, directory.capacity - kept);
    const int32_t unused = lesser(inserted, directory.capacity - size);
    const int32_t evicted = inserted - unused;
    const auto occupy = [&](int32_t number, int32_t slot) {
      directory.keys[slot] = batch.keys[number];
      directory.last_uses[slot] = bounds.now;
      directory.link(slot);
      settle(number, slot);
    };
    grid.for_each(unused, [&](int32_t index) { occupy(numbers[index], size + index); });
    grid.once([&] {
      directory.state->size = size + unused;
      directory.state->inserted += inserted;
      directory.state->evicted += evicted;
      directory.state->overflowed += count - inserted;
    });
    if (evicted > 0) {
      int32_t* const victims = batch.fourth_list;
      evict(grid, directory, evicted, kept + unused, bounds, batch.histogram, victims);
      grid.for_each(evicted,
                    [&](int32_t index) { occupy(numbers[unused + index], victims[index]); });
    }
    return inserted;
  }

  template <class Grid>
  HASTU_HOST_DEVICE void initialise(Grid& grid, const int32_t* numbers, int32_t count) const {
    // Neighbouring threads share a record.
    grid.for_each(int64_t{count} * kWarpSize, [&](int64_t item) {
      const int32_t number = numbers[item / kWarpSize];
      const RandomKey values = table.initial_values.child(batch.keys[number]);
      float* const record = table.rows.record(batch.slots[number]);
      for (int column = item % kWarpSize; column < table.rows.stride; column += kWarpSize) {
        record[column] =
            column < table.rows.width ? initial_value(values, column, table.initial_bound) : 0;
      }
    });
  }
};

}  // namespace hastu::embedding
