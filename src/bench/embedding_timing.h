// Times a dynamic table's training step: find a batch of IDs, write a row for each, then read a
// gradient for each and update the table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/device.h"

namespace hastu::bench {

// The defaults are the sizes of NVIDIA's benchmark of dynamicemb.
struct EmbeddingCase {
  int64_t batch = 1 << 20;
  int width = 128;
  int64_t rows = 1 << 24;
  std::optional<int64_t> ids;  // to draw from; `rows` by default
  double exponent = 1.05;
  std::string optimizer = "sgd";
  std::string eviction = "lru";
  std::optional<int64_t> gpu_mib;
  bool prefetch = true;
};

struct EmbeddingTiming {
  // Medians. The step is timed as a whole, and each phase again by itself.
  double step_seconds, find_seconds, read_seconds, update_seconds;
  int64_t distinct_ids;  // in one batch
  double evictions_a_step;
  double share_on_host;  // of the distinct IDs of the last step
  double error;          // of one step against fp64, relative to the row's change
};

EmbeddingTiming time_embedding(const Device& device, const EmbeddingCase& work);

}  // namespace hastu::bench
