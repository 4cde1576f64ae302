// The defaults that depend on the kind of config.
#include "config/keys.h"

namespace hastu::config::keys {
namespace {

constexpr std::string_view kRanking = R"(
DatasetArgs.max_num_candidates = 20
TrainerArgs.early_stopping_metric = "AUC"
)";

// choices.cpp has the rest, which depends on the log.
constexpr std::string_view kAutoRecipe = R"(
DatasetArgs.validation = True
DatasetArgs.train_on_older_events = True
)";

// What NVIDIA's trainer does, where that differs from hastu's own defaults.
constexpr std::string_view kNvidia = R"(
TrainerArgs.num_epochs = None
TrainerArgs.log_interval = 100
TrainerArgs.eval_interval = 100
TrainerArgs.eval_interval_epochs = 0
TrainerArgs.ckpt_save_dir = "./checkpoints"
TrainerArgs.pipeline_type = "native"
DatasetArgs.max_num_candidates = 0
DatasetArgs.shuffle = False
DatasetArgs.split = "by_users"
DatasetArgs.test_fraction = 0.3
NetworkArgs.norm_epsilon = 1e-5
OptimizerArgs.adam_beta2 = 0.999
OptimizerArgs.weight_decay = 0.01
RankingArgs.num_tasks = 1
RankingArgs.loss_on_history = False
RetrievalArgs.num_negatives = -1
RetrievalArgs.eval_remove_seen = False
RetrievalArgs.eval_metrics = ["HR@10", "NDCG@10"]
)";

// The two presets set the same keys.
constexpr std::string_view kPaperPreset = R"(
NetworkArgs.embeddings = "dense"
NetworkArgs.actions = "none"
NetworkArgs.contexts = "none"
NetworkArgs.layer_variant = "paper"
NetworkArgs.num_position_buckets = None
NetworkArgs.position_bias = True
NetworkArgs.time_bias = "auto"
RetrievalArgs.negatives_from = "catalogue"
)";

constexpr std::string_view kNvidiaPreset = R"(
NetworkArgs.embeddings = "dynamic"
NetworkArgs.actions = "token"
NetworkArgs.contexts = "token"
NetworkArgs.layer_variant = "nvidia"
NetworkArgs.num_position_buckets = 8192
NetworkArgs.position_bias = False
NetworkArgs.time_bias = "none"
RetrievalArgs.negatives_from = "batch"
)";

}  // namespace

void apply_defaults(Config& config, const Keys& keys) {
  const auto apply_if = [&](bool condition, std::string_view defaults) {
    if (!condition) return;
    for (const gin::Binding& binding : gin::parse(defaults, "defaults")) {
      if (!config.given.origins.contains(binding.key))
        assign(*find_key(keys, binding.key), binding);
    }
  };
  // Later ones win, and may depend on earlier ones.
  const bool ranks = is_bound(config, "RankingArgs.");
  const bool is_published = config.has_nvidia_defaults() || is_bound(config, "NetworkArgs.preset");
  apply_if(true,
           is_published ? R"(TrainerArgs.recipe = "fixed")" : R"(TrainerArgs.recipe = "auto")");
  apply_if(config.has_stages(), kAutoRecipe);
  apply_if(ranks, kRanking);
  // A rare task's AUC is too noisy to choose a length by.
  apply_if(ranks && config.has_stages(), R"(TrainerArgs.early_stopping_metric = "log_loss")");
  apply_if(config.has_nvidia_defaults(), kNvidia);
  const bool wants_tables = is_bound(config, "NetworkArgs.embeddings")
                                ? config.has_dynamic_tables()
                                : config.has_nvidia_defaults();
  apply_if(true, ranks || wants_tables ? R"(NetworkArgs.preset = "nvidia")"
                                       : R"(NetworkArgs.preset = "paper")");
  apply_if(true, config.given.preset == Preset::kPaper ? kPaperPreset : kNvidiaPreset);
  apply_if(ranks, "NetworkArgs.position_bias = False");
  apply_if(!config.has_dynamic_tables(), R"(RetrievalArgs.negatives_from = "catalogue")");
  apply_if(config.max_steps.has_value(), "TrainerArgs.num_epochs = None");
  apply_if(config.patience > 0, "DatasetArgs.validation = True");
}

}  // namespace hastu::config::keys
