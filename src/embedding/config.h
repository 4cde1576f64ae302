// What defines a dynamic embedding table. docs/embeddings.md describes the behaviour.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hastu::embedding {

// Which key a full table gives up: the least recently or the least frequently used.
enum class Eviction { kLru, kLfu };

enum class Optimizer { kSgd, kAdam, kRowwiseAdagrad };

// These throw an InputError for any other name.
Eviction eviction_named(std::string_view name);    // "lru" or "lfu"
Optimizer optimizer_named(std::string_view name);  // "sgd", "adam" or "rowwise_adagrad"

struct TableConfig {
  int width = 0;
  int64_t capacity = 0;  // the keys that it holds before it evicts one
  Eviction eviction = Eviction::kLru;
  int admission_threshold = 1;  // a key gets its row once it has occurred this often
  // Occurrences are counted for this many keys without a row: those that occurred last. The default
  // is the capacity, or 65,536 if that is more.
  std::optional<int64_t> counter_capacity;

  // A new row is uniform between -initial_bound and initial_bound, by the seed and its key alone.
  float initial_bound = 0.02F;
  uint64_t seed = 0;

  Optimizer optimizer = Optimizer::kAdam;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;

  // For rows and their optimiser state. What does not fit is in pinned host memory. This changes
  // no result, and nothing on the CPU.
  std::optional<int64_t> gpu_bytes;
};

int64_t counter_capacity_of(const TableConfig& config);

// Throws an InputError that names the field and its value.
void validate(const TableConfig& config);

}  // namespace hastu::embedding
