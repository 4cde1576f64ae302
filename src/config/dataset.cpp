#include "config/dataset.h"

#include <fmt/format.h>

#include <cmath>

#include "config/benchmark.h"
#include "core/error.h"

namespace hastu::config {
namespace {

constexpr double kMostEvents = INT32_MAX;  // each may have an ID of its own

// Enough that the split leaves the generated batches to train on.
double users_of(const Config& config) {
  const SplitConfig& split = config.split;
  const double training = static_cast<double>(config.dataset.benchmark->batches) *
                          static_cast<double>(config.whole_batch());
  if (split.kind != SplitKind::kByUsers) return training;
  const double held_out = split.test_fraction + (split.validation ? split.validation_fraction : 0);
  return std::ceil(training / (1 - held_out));
}

}  // namespace

data::Interactions benchmark_log(const Config& config) {
  data::RandomLogSpec spec = keys::benchmark_spec(config);
  const double users = users_of(config);
  if (users * static_cast<double>(spec.max_length) > kMostEvents) {
    throw InputError(
        fmt::format("the benchmark has {} users with up to {} events each, and can have {} events; "
                    "lower BenchmarkDatasetArgs.num_generated_batches",
                    users, spec.max_length, kMostEvents));
  }
  spec.users = static_cast<int32_t>(users);
  spec.seed = config.model.seed;
  if (const std::optional<model::RankingHead>& head = config.model.ranking) {
    spec.tasks = std::max(head->tasks, 1);
    if (!head->widths.empty() && head->widths.back() != spec.tasks) {
      spec.classes = head->widths.back();
    }
  }
  return data::random_log(spec);
}

data::ReadOptions read_options_of(const Config& config, data::ReadOptions earlier) {
  earlier.dataset = config.dataset.name;
  earlier.needs_labels = config.model.ranking.has_value();
  return earlier;
}

data::ReadOptions read_options_of(const Config& config) {
  return read_options_of(
      config, {.columns = config.dataset.columns,
               .ties = config.has_stages() ? data::Ties::kBasket : data::Ties::kFileOrder});
}

}  // namespace hastu::config
