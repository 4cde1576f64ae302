// Table::find(): one job, and so one kernel, which ends early if it meets no new key.
//
//   number the distinct keys -> look them up -> count the absent -> evict -> insert -> initialise
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/eviction.h"
#include "embedding/kernels/table_view.h"

namespace hastu::embedding {

struct FindForEvaluation {
  Directory directory;
  KeyList keys;
  Batch batch;

  template <class Team>
  HASTU_HOST_DEVICE void operator()(Team& team) const {
    const int32_t distinct = number_keys(team, keys, batch);
    team.once([&] { batch.state->distinct = distinct; });
    team.for_each(distinct, [&](int32_t number) {
      batch.slots[number] = directory.find(batch.keys[number]);
    });
  }
};

template <bool kWithAdmission>
struct FindForTraining {
  TableView table;
  KeyList keys;
  Batch batch;

  template <class Team>
  HASTU_HOST_DEVICE void operator()(Team& team) const {
    const int32_t distinct = number_keys(team, keys, batch);
    const ScoreBounds bounds{table.state->frequency_bound + keys.occurrence_bound(),
                             table.state->batches + 1};
    team.for_each(distinct, [&](int32_t number) {
      batch.slots[number] = table.directory.use(batch.keys[number], batch.uses[number], bounds.now);
    });
    team.once([&] {
      table.state->batches = bounds.now;
      table.state->frequency_bound = bounds.frequency;
      *batch.state = {distinct, bounds.now};
    });

    int32_t* const absent = batch.first_list;
    int32_t absent_count = team.select(
        distinct, [&](int32_t number) { return batch.slots[number] == kNone; },
        [&](int32_t number, int32_t index) { absent[index] = number; });
    if (absent_count == 0) return;

    int32_t* const admitted = kWithAdmission ? batch.second_list : absent;
    int32_t admitted_count = absent_count;
    if constexpr (kWithAdmission)
      admitted_count = admit(team, absent, absent_count, bounds, admitted);

    int32_t inserted = insert(team, table.directory, admitted, admitted_count,
                              distinct - absent_count, bounds, [&](int32_t number, int32_t slot) {
                                batch.slots[number] = slot;
                                table.directory.frequencies[slot] = seen(number);
                                if (has_counter(number))
                                  table.counters.frequencies[counter_slots()[number]] = 0;
                                table.rows.note_write(slot);
                              });
    initialise(team, admitted, inserted);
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
  template <class Team>
  HASTU_HOST_DEVICE int32_t admit(Team& team, const int32_t* absent, int32_t count,
                                  const ScoreBounds& bounds, int32_t* admitted) const {
    team.for_each(count, [&](int32_t index) {
      const int32_t number = absent[index];
      counter_slots()[number] =
          table.counters.use(batch.keys[number], batch.uses[number], bounds.now);
    });
    int32_t* const uncounted = admitted;
    int32_t uncounted_count = team.select(
        count, [&](int32_t index) { return !has_counter(absent[index]); },
        [&](int32_t index, int32_t to) { uncounted[to] = absent[index]; });
    insert(team, table.counters, uncounted, uncounted_count, count - uncounted_count, bounds,
           [&](int32_t number, int32_t slot) {
             counter_slots()[number] = slot;
             table.counters.frequencies[slot] = batch.uses[number];
           });
    return team.select(
        count, [&](int32_t index) { return seen(absent[index]) >= table.admission_threshold; },
        [&](int32_t index, int32_t to) { admitted[to] = absent[index]; });
  }

  // Gives slots to as many of the listed numbers as fit beside the `kept` keys of this batch that
  // have one, and returns how many. settle(number, slot) sets the frequency.
  template <class Team, class Settle>
  HASTU_HOST_DEVICE int32_t insert(Team& team, const Directory& directory, const int32_t* numbers,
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
    team.for_each(unused, [&](int32_t index) { occupy(numbers[index], size + index); });
    team.once([&] {
      directory.state->size = size + unused;
      directory.state->inserted += inserted;
      directory.state->evicted += evicted;
      directory.state->overflowed += count - inserted;
    });
    if (evicted > 0) {
      int32_t* const victims = batch.fourth_list;
      evict(team, directory, evicted, kept + unused, bounds, batch.histogram, victims);
      team.for_each(evicted,
                    [&](int32_t index) { occupy(numbers[unused + index], victims[index]); });
    }
    return inserted;
  }

  template <class Team>
  HASTU_HOST_DEVICE void initialise(Team& team, const int32_t* numbers, int32_t count) const {
    // Neighbouring threads share a record.
    team.for_each(int64_t{count} * kWarpSize, [&](int64_t item) {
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
