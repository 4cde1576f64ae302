// The contents of a table in host memory, and their stored form.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/safetensors.h"

namespace hastu::embedding {

// Nothing in it depends on the device, or on where in the table a key was.
struct Snapshot {
  std::vector<int64_t> keys;  // ascending
  std::vector<float> rows;    // [keys, width]

  bool operator==(const Snapshot&) const = default;
};

// Adds views of `snapshot`, under names that start with `prefix`.
void add_tensors(const Snapshot& snapshot, const std::string& prefix, NamedTensors& tensors);
// Throws an InputError that names the file.
Snapshot read_snapshot(const SafetensorsFile& file, const std::string& prefix);

}  // namespace hastu::embedding
