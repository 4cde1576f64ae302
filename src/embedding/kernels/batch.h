// What is behind a Found: one batch's distinct keys, and scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "embedding/kernels/directory.h"

namespace hastu::embedding {

// The keys of a call, as kernels see them.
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
  int32_t* block_counts;  // for the grid
  float* run_sums;        // see update.h
  std::byte* sort_memory;
};

}  // namespace hastu::embedding
