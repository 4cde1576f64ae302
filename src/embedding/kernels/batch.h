// What is behind a Found: one batch's distinct keys, and scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "embedding/kernels/directory.h"

namespace hastu::embedding {

// The keys of a call, as jobs see them.
struct KeyList {
  const int64_t* values;
  const int32_t* count;
  int32_t most;
  const int32_t* repeats;
  int64_t most_occurrences;

  HASTU_HOST_DEVICE int64_t occurrence_bound() const {
    return repeats == nullptr ? size() : most_occurrences;
  }

  HASTU_HOST_DEVICE int32_t size() const {
    return count == nullptr ? most : lesser(greater(*count, 0), most);
  }
};

struct BatchState {
  int32_t distinct;
  int64_t time;  // the table's count of training batches, this one included
};

struct Batch {
  // What the host knows of the memory, and of the last find().
  int32_t most_keys;
  int32_t width;
  size_t sort_bytes;
  uint64_t origin;  // Storage::identity of the table
  int32_t size;     // the keys, or an upper bound if `counted`
  bool counted;
  bool training;

  BatchState* state;
  int32_t* numbers;  // by occurrence
  int64_t* keys;     // this and the next two by number
  int32_t* occurrences;
  int32_t* slots;  // kNone for a key without a row
  int32_t* uses;   // what counts towards a key's scores: `occurrences`, or else `repeat_sums`
  int32_t* repeat_sums;

  // Scratch. Each list holds `most_keys`.
  int32_t* cells;  // twice that
  int32_t *first_list, *second_list, *third_list, *fourth_list;
  int32_t* histogram;     // [kDigits]
  int32_t* block_counts;  // for the team
  float* run_sums;        // see gradient_sums.h
  std::byte* sort_memory;
};

// Fills in the batch's numbers, keys, occurrences and uses, and returns the count of distinct keys.
//
// A cell of the open-addressed scratch table holds the earliest position of one key, so the outcome
// does not depend on which thread comes first.
template <class Team>
HASTU_HOST_DEVICE int32_t number_keys(Team& team, const KeyList& list, const Batch& batch) {
  const int32_t count = list.size();
  const uint32_t cells = 2 * static_cast<uint32_t>(count);
  int32_t* const cell_of = batch.first_list;
  team.for_each(cells, [&](int64_t cell) { batch.cells[cell] = kNone; });

  const auto enter = [&](int32_t position) {
    const int64_t key = list.values[position];
    for (uint32_t cell = bucket_of(key, cells);; cell = cell + 1 == cells ? 0 : cell + 1) {
      int32_t holder = batch.cells[cell];
      if (holder == kNone) holder = atomic::exchange_if(batch.cells[cell], kNone, position);
      if (holder != kNone && list.values[holder] != key) continue;
      if (position < holder) atomic::lower_to(batch.cells[cell], position);
      cell_of[position] = static_cast<int32_t>(cell);
      return;
    }
  };
  // Frequent keys are among the first few thousand. Once those are in, their other occurrences only
  // read, instead of queueing for one atomic.
  constexpr int32_t kVanguard = 4096;
  const int32_t vanguard = count > 8 * kVanguard ? kVanguard : 0;
  if (vanguard > 0) team.for_each(vanguard, enter);
  team.for_each(count - vanguard, [&](int32_t item) { enter(vanguard + item); });

  int32_t distinct = team.select(
      count, [&](int32_t position) { return batch.cells[cell_of[position]] == position; },
      [&](int32_t position, int32_t number) {
        batch.numbers[position] = number;
        batch.keys[number] = list.values[position];
        batch.occurrences[number] = 0;
      });
  team.tally(
      count,
      [&](int32_t position) {
        const int32_t first = batch.cells[cell_of[position]];
        const int32_t number = batch.numbers[first];
        if (first != position) batch.numbers[position] = number;
        return number;
      },
      batch.occurrences);
  if (list.repeats != nullptr) {
    team.for_each(distinct, [&](int32_t number) { batch.uses[number] = 0; });
    team.for_each(count, [&](int32_t position) {
      atomic::add(batch.uses[batch.numbers[position]], list.repeats[position]);
    });
  }
  return distinct;
}

}  // namespace hastu::embedding
