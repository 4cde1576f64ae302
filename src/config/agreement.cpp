// The rules that span several keys.
#include <fmt/format.h>

#include "config/keys.h"
#include "core/error.h"

namespace hastu::config::keys {
namespace {

void check_model(const Config& config) {
  const auto require = [&](bool holds, const std::string& key, std::string_view rule) {
    if (!holds) refuse(config, {key}, fmt::format("{} must be {}", key, rule));
  };
  require(config.has_dynamic_tables() || !config.dataset.benchmark, "NetworkArgs.embeddings",
          R"("dynamic" for a benchmark)");
  const std::optional<model::RankingHead>& ranking = config.model.ranking;
  if (!ranking) {
    if (config.step.reads_catalogue()) return;
    const bool mixes = config.step.negatives_from == model::Negatives::kMixed;
    require(
        config.has_dynamic_tables() != mixes, "RetrievalArgs.negatives_from",
        mixes
            ? R"("batch" or "catalogue" with dynamic embeddings)"
            : R"("catalogue" or "mixed" with dense embeddings; or set NetworkArgs.embeddings = "dynamic")");
    return;
  }
  require(!config.model.position_bias, "NetworkArgs.position_bias",
          "False in ranking, where it would score candidates by their order");
  require(config.time_bias != model::TimeBias::kNextEvent, "NetworkArgs.time_bias",
          R"("own_event" or "none" in ranking, which predicts no next event)");
  require(config.model.long_history.window == 0 || ranking->max_candidates > 0,
          "NetworkArgs.attention_window",
          "None in ranking without candidates, since those that a query brings attend to the whole "
          "history; or set DatasetArgs.max_num_candidates");
  const bool history_predicts = config.loss_on_history || ranking->max_candidates == 0;
  require(config.given.actions != model::Combine::kSum || !history_predicts, "NetworkArgs.actions",
          R"("token" or "none" where an event predicts its own label, which its action may give )"
          "away; or set RankingArgs.loss_on_history = False, with candidates");
}

void check_task(const Config& config) {
  const Given& given = config.given;
  const bool ranks = config.model.ranking.has_value();
  const bool synthetic = config.dataset.benchmark.has_value();
  if (!ranks && (synthetic ? given.benchmark_candidates : given.head.max_candidates) > 0) {
    const char* key =
        synthetic ? "BenchmarkDatasetArgs.max_num_candidates" : "DatasetArgs.max_num_candidates";
    refuse(config, {key},
           fmt::format("{} must be 0 for retrieval; any key of RankingArgs, such as "
                       "RankingArgs.num_tasks = 1, makes a ranking model",
                       key));
  }
  if (ranks != config.stopping_metric.of_ranking()) {
    refuse(config, {"TrainerArgs.early_stopping_metric"},
           fmt::format("TrainerArgs.early_stopping_metric is {}, which {} does not have",
                       config.stopping_metric.name(), ranks ? "ranking" : "retrieval"));
  }
  const model::RankingHead& head = given.head;
  if (head.tasks > 1 && !head.widths.empty() && head.multi_class()) {
    refuse(config, {"RankingArgs.prediction_head_arch"},
           fmt::format("RankingArgs.prediction_head_arch ends in {}, and must end in "
                       "RankingArgs.num_tasks, which is {}; only a single task can have classes",
                       head.widths.back(), head.tasks));
  }
}

void check_split(const Config& config) {
  const SplitConfig& split = config.split;
  if (config.patience > 0 && !split.validation) {
    refuse(config, {"DatasetArgs.validation"},
           "TrainerArgs.early_stopping_patience needs DatasetArgs.validation = True");
  }
  if (!split.validation || split.kind == SplitKind::kLeaveLastOut) return;
  if (split.kind == SplitKind::kByTime && (split.test_from || split.validation_from)) {
    if (split.test_from && split.validation_from && *split.validation_from >= *split.test_from) {
      refuse(config, {"DatasetArgs.validation_from"},
             "DatasetArgs.validation_from must be before DatasetArgs.test_from");
    }
  } else if (split.test_fraction + split.validation_fraction >= 1) {
    refuse(config, {"DatasetArgs.validation_fraction", "DatasetArgs.test_fraction"},
           fmt::format("DatasetArgs.test_fraction ({}) and validation_fraction ({}) leave nothing "
                       "to train on",
                       split.test_fraction, split.validation_fraction));
  }
}

}  // namespace

bool is_bound(const Config& config, const std::string& prefix) {
  const auto first = config.given.origins.lower_bound(prefix);
  return first != config.given.origins.end() && first->first.starts_with(prefix);
}

void refuse(const Config& config, const std::vector<std::string>& keys, const std::string& fault) {
  for (const std::string& key : keys) {
    if (!is_bound(config, key)) continue;
    throw InputError(fmt::format("{}: {}", config.given.origins.lower_bound(key)->second, fault));
  }
  throw InputError(fault);
}

void check_agreement(const Config& config) {
  check_model(config);
  check_task(config);
  check_split(config);
  if (config.model.heads % config.tensor_parallel_size != 0) {
    refuse(config, {"TensorModelParallelArgs."},
           fmt::format("TensorModelParallelArgs.tensor_model_parallel_size is {}, and must divide "
                       "NetworkArgs.num_attention_heads, which is {}",
                       config.tensor_parallel_size, config.model.heads));
  }
}

}  // namespace hastu::config::keys
