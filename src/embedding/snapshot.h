// The contents of a table in host memory, and their stored form.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/safetensors.h"

namespace hastu::embedding {

inline constexpr int64_t kSnapshotVersion = 1;  // of the stored form

// Nothing in it depends on the device, or on where in the table a key was. Every list has one entry
// for each of `keys`, or of `counter_keys`, so a snapshot can be split and merged by key.
struct Snapshot {
  std::vector<int64_t> keys;  // ascending
  std::vector<float> rows;    // [keys, width]

  // An optimiser that finds none of these starts afresh.
  std::vector<float> first_moments, second_moments;  // Adam's: [keys, width]
  std::vector<float> square_sums;                    // row-wise Adagrad's: [keys]

  // The scores, which count as zeros if they are left empty.
  std::vector<int64_t> frequencies;  // occurrences in training
  std::vector<int64_t> last_uses;    // the last training batch that had the key, from 1

  // Occurrences that count towards admission.
  std::vector<int64_t> counter_keys;  // ascending
  std::vector<int64_t> counter_frequencies, counter_last_uses;

  int64_t batches = 0;  // training look-ups
  int64_t steps = 0;    // updates that were not skipped
  int64_t inserted = 0;
  int64_t evicted = 0;
  int64_t overflowed = 0;

  bool operator==(const Snapshot&) const = default;
};

// Throws an InputError if the parts of `snapshot` do not agree.
void validate(const Snapshot& snapshot);

// Adds views of `snapshot`, under names that start with `prefix`.
void add_tensors(const Snapshot& snapshot, const std::string& prefix, NamedTensors& tensors);
// Copies and validates what add_tensors() added, from dense tensors in host memory.
Snapshot read_snapshot(const NamedTensors& tensors, const std::string& prefix);
// Throws an InputError that names the file.
Snapshot read_snapshot(const SafetensorsFile& file, const std::string& prefix);

}  // namespace hastu::embedding
