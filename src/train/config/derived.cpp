// The fields that follow from several keys, and need no log.
#include "train/config/benchmark.h"
#include "train/config/keys.h"

namespace hastu::train::keys {
namespace {

// NVIDIA draws as many negatives as the batch has predictions, at a cost that grows with the
// square.
constexpr int64_t kMostNegativesByBatch = 4096;

void derive_features(Config& config) {
  const Given& given = config.given;
  model::ModelConfig& network = config.model;
  if (!network.features) network.features.emplace();
  model::Features& features = *network.features;
  const bool projects = given.item_width > 0 || given.context_width > 0;
  const auto width = [&](int given_width) {
    return projects && given_width == 0 ? network.width : given_width;
  };
  features.item_width = width(given.item_width);
  features.context_width = width(given.context_width);
  features.time_encoding = given.time_encoding;
  features.contexts_see_history = network.ranking && network.ranking->max_candidates > 0 &&
                                  !config.loss_on_history && !given.causal_contexts;
}

}  // namespace

void derive_fields(Config& config) {
  const Given& given = config.given;
  model::ModelConfig& network = config.model;
  if (is_bound(config, "RankingArgs.")) network.ranking = given.head;

  config.dataset.benchmark.reset();
  if (config.dataset.name.empty() && is_bound(config, "BenchmarkDatasetArgs.")) {
    config.dataset.benchmark = given.benchmark;
    if (network.ranking) network.ranking->max_candidates = given.benchmark_candidates;
    const int candidates = network.ranking ? given.benchmark_candidates : 0;
    network.max_history = static_cast<int>(benchmark_spec(config).max_length) - candidates;
  }

  if (given.dynamic_tables) {
    derive_features(config);
  } else {
    network.features.reset();
  }
  config.step.prefetch = given.pipeline == "prefetch";
  if (given.negatives_by_batch) {
    config.step.negatives = static_cast<int>(
        std::min(int64_t{config.step.batch_size} * network.max_history, kMostNegativesByBatch));
  }
}

}  // namespace hastu::train::keys
