// The rules that span several keys.
#include <fmt/format.h>

#include "core/error.h"
#include "train/config/keys.h"

namespace hastu::train::keys {
namespace {

void check_features(const Config& config) {
  if (!config.model.features) {
    if (!config.model.ranking && !config.dataset.benchmark) return;
    refuse(config, {"NetworkArgs.embeddings"},
           R"(NetworkArgs.embeddings must be "dynamic" for ranking and for a benchmark)");
  }
  const auto require = [&](bool holds, const std::string& key, std::string_view value) {
    if (holds) return;
    refuse(config, {key},
           fmt::format("{} must be {} in a model with dynamic tables{}", key, value,
                       config.model.ranking ? ", which ranking needs"
                                            : R"(; or set NetworkArgs.embeddings = "dense")"));
  };
  require(!config.model.position_bias, "NetworkArgs.position_bias", "False");
  require(config.time_bias.value_or(model::TimeBias::kNone) == model::TimeBias::kNone,
          "NetworkArgs.time_bias", R"("none")");
  require(config.model.ranking || config.step.loss == model::Loss::kSampledSoftmax,
          "RetrievalArgs.loss", R"("sampled_softmax")");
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
  if (ranks != (config.stopping_metric.kind == Metric::Kind::kAuc)) {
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
  check_features(config);
  check_task(config);
  check_split(config);
  if (config.model.heads % config.tensor_parallel_size != 0) {
    refuse(config, {"TensorModelParallelArgs."},
           fmt::format("TensorModelParallelArgs.tensor_model_parallel_size is {}, and must divide "
                       "NetworkArgs.num_attention_heads, which is {}",
                       config.tensor_parallel_size, config.model.heads));
  }
}

}  // namespace hastu::train::keys
