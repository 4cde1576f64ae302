// The fields that follow from several keys, and need no log.
#include "config/benchmark.h"
#include "config/keys.h"

namespace hastu::config::keys {
namespace {

// NVIDIA draws as many negatives as the batch has predictions, at a cost that grows with the
// square.
constexpr int64_t kMostNegativesByBatch = 4096;

void derive_inputs(Config& config) {
  const Given& given = config.given;
  model::ModelConfig& network = config.model;
  const bool projects =
      config.has_dynamic_tables() && (given.item_width > 0 || given.context_width > 0);
  const auto width = [&](int given_width) {
    if (!projects) return 0;
    return given_width > 0 ? given_width : network.width;
  };
  network.schema.item_width = width(given.item_width);
  network.schema.context_width = width(given.context_width);
  network.time_encoding = given.time_encoding && given.preset == Preset::kNvidia;
  network.contexts_see_history = network.ranking && network.ranking->max_candidates > 0 &&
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

  derive_inputs(config);
  network.bf16_on_cpu = config.has_stages();
  network.offers_seen = !given.removes_seen;
  config.removed = config.removed_items(network.offers_seen);
  config.step.prefetch = given.pipeline == "prefetch";
  if (given.negatives_by_batch) {
    config.step.negatives = static_cast<int>(
        std::min(int64_t{config.step.batch_size} * network.max_history, kMostNegativesByBatch));
  }
}

}  // namespace hastu::config::keys
