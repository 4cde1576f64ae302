#include "embedding/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/error.h"

namespace hastu::embedding {
namespace {

constexpr int64_t kLeastDefaultCounters = 1 << 16;
constexpr int kMaxWidth = 1 << 20;
constexpr int64_t kMaxCapacity = 2'000'000'000;  // slots are 32-bit

template <class T>
void require(bool holds, const char* field, const std::string& rule, T value) {
  if (!holds) throw InputError(fmt::format("a table's {} must be {}, got {}", field, rule, value));
}

void require_count(const char* field, int64_t value, int64_t most) {
  require(value >= 1 && value <= most, field, fmt::format("from 1 to {}", most), value);
}

}  // namespace

Eviction eviction_named(std::string_view name) {
  require(name == "lru" || name == "lfu", "eviction", "lru or lfu", name);
  return name == "lru" ? Eviction::kLru : Eviction::kLfu;
}

Optimizer optimizer_named(std::string_view name) {
  if (name == "sgd") return Optimizer::kSgd;
  if (name == "adam") return Optimizer::kAdam;
  require(name == "rowwise_adagrad", "optimizer", "sgd, adam or rowwise_adagrad", name);
  return Optimizer::kRowwiseAdagrad;
}

int64_t counter_capacity_of(const TableConfig& config) {
  return config.counter_capacity.value_or(std::max(config.capacity, kLeastDefaultCounters));
}

void validate(const TableConfig& config) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  require_count("width", config.width, kMaxWidth);
  require_count("capacity", config.capacity, kMaxCapacity);
  require_count("counter_capacity", config.counter_capacity.value_or(1), kMaxCapacity);
  require(config.admission_threshold >= 1, "admission_threshold", "1 or more",
          config.admission_threshold);
  require(config.initial_bound >= 0 && config.initial_bound <= kLargest, "initial_bound",
          "finite and 0 or more", config.initial_bound);
  require(config.beta1 >= 0 && config.beta1 < 1, "beta1", "0 or more and under 1", config.beta1);
  require(config.beta2 >= 0 && config.beta2 < 1, "beta2", "0 or more and under 1", config.beta2);
  require(config.epsilon > 0 && config.epsilon <= kLargest, "epsilon", "finite and above 0",
          config.epsilon);
  require(config.gpu_bytes.value_or(0) >= 0, "gpu_bytes", "0 or more",
          config.gpu_bytes.value_or(0));
}

}  // namespace hastu::embedding
