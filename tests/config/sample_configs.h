// Configs that between them bind every one of NVIDIA's fields, in every syntax that theirs use.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace hastu::config {

// With the fixed recipe, unless the text names another.
inline Config config_of(const std::string& text) {
  return configure(configure({}, gin::parse("TrainerArgs.recipe = 'fixed'", "the test")),
                   gin::parse(text, "a.gin"));
}

inline data::IdMap ids_of(int count) {
  data::IdMap ids;
  for (int id = 0; id < count; ++id) ids.add(std::to_string(id));
  return ids;
}

// Only what a vocabulary keeps of a log.
inline data::Interactions log_with(int32_t highest_label,
                                   std::vector<std::string> tasks = {"liked"}) {
  return {.item_ids = ids_of(30),
          .times = {0},
          .actions = data::Feature{"rating", ids_of(5)},
          .contexts = {{"user_id", ids_of(12)}, {"sex", ids_of(2)}},
          .labels = {0, highest_label},
          .tasks = std::move(tasks)};
}

inline Config fit_to_log(const Config& config, const data::Interactions& log,
                         const CarriedKeys& carried = {}) {
  return fit(config, model::vocabulary_of(log), carried);
}

// The tables of the items, the actions and each context, in that order.
inline std::vector<model::DynamicTable> tables_of(const model::ModelConfig& network) {
  std::vector<model::DynamicTable> tables;
  for (const model::Feature& feature : network.schema.features) {
    if (feature.is_dynamic()) tables.push_back(feature.table);
  }
  return tables;
}

inline const std::string kNamedRanking = R"(
TrainerArgs.train_batch_size = 6
TrainerArgs.eval_batch_size = 5
TrainerArgs.eval_interval = 7
TrainerArgs.log_interval = 1
TrainerArgs.log_interval = 3  # the last one wins
TrainerArgs.max_train_iters = 40
TrainerArgs.max_eval_iters = 2
TrainerArgs.seed = 8
TrainerArgs.profile = True
TrainerArgs.profile_step_start = 4
TrainerArgs.profile_step_end = 9
TrainerArgs.ckpt_save_interval = 11
TrainerArgs.ckpt_save_dir = './new/'
TrainerArgs.ckpt_load_dir = "old"
TrainerArgs.pipeline_type = "prefetch"
TrainerArgs.enable_balanced_shuffler = True
DatasetArgs.dataset_name = 'ml-1m'
DatasetArgs.dataset_path = 'downloads'
DatasetArgs.max_sequence_length = 30
DatasetArgs.max_num_candidates = 4
DatasetArgs.shuffle = True
NetworkArgs.num_layers = 3
NetworkArgs.hidden_size = 24
NetworkArgs.num_attention_heads = 2
NetworkArgs.kv_channels = 16
NetworkArgs.hidden_dropout = 0
NetworkArgs.norm_epsilon = 1e-4
NetworkArgs.is_causal = True
NetworkArgs.target_group_size = 2
NetworkArgs.scaling_seqlen = 77
NetworkArgs.dtype_str = "float16"
NetworkArgs.kernel_backend = 'cutlass'
NetworkArgs.num_position_buckets = 12
NetworkArgs.recompute_input_layernorm = True
NetworkArgs.recompute_input_silu = True
NetworkArgs.item_embedding_dim = 8
NetworkArgs.contextual_embedding_dim = 4
NetworkArgs.disable_contextual_mask = False
NetworkArgs.embedding_backend = 'NVEmb'
OptimizerArgs.optimizer_str = 'adam'
OptimizerArgs.learning_rate = 2e-3
OptimizerArgs.adam_beta1 = 0.8
OptimizerArgs.adam_beta2 = 0.95
OptimizerArgs.adam_eps = 1e-7
RankingArgs.prediction_head_arch = [
    12, 5,
]
RankingArgs.prediction_head_act_type = 'gelu'
RankingArgs.prediction_head_bias = False
RankingArgs.num_tasks = 1
RankingArgs.eval_metrics = ("AUC",)
TensorModelParallelArgs.tensor_model_parallel_size = 2)";

inline const std::string kNamedRetrieval = R"(
DatasetArgs.dataset_name = 'ml-20m'
DatasetArgs.max_history_seqlen = 9
RetrievalArgs.num_negatives = 17
RetrievalArgs.eval_metrics = ("ndcg@7", "HR@300", "MRR")
RetrievalArgs.temperature = 0.1
RetrievalArgs.l2_norm_eps = 1e-6
)";

inline const std::string kBenchmark = R"(
TrainerArgs.train_batch_size = 10
RankingArgs.prediction_head_arch = [3]
RankingArgs.num_tasks = 3
sizes/RandomDistribution.dist_type = 'normal'
sizes/RandomDistribution.mean = 12
sizes/RandomDistribution.std = 30.5
hits/RandomDistribution.dist_type = 'zipf'
hits/RandomDistribution.alpha = 1.1
hits/RandomDistribution.low = 100
hits/RandomDistribution.high = 149
plays/FeatureArgs.feature_names = ['song', 'skip']
plays/FeatureArgs.max_sequence_length = 20
plays/FeatureArgs.is_jagged = True
plays/FeatureArgs.seqlen_dist = @sizes/RandomDistribution()
plays/FeatureArgs.value_dists = {
    'song': @hits/RandomDistribution(),
}
who/FeatureArgs.feature_names = ['home', 'work']
who/FeatureArgs.max_sequence_length = 1
songs/DynamicEmbeddingArgs.feature_names = ['song']
songs/DynamicEmbeddingArgs.table_name = 'songs'
songs/DynamicEmbeddingArgs.item_vocab_size_or_capacity = 400
songs/DynamicEmbeddingArgs.item_vocab_gpu_capacity = 10
songs/DynamicEmbeddingArgs.item_vocab_gpu_capacity_ratio = 0.5
songs/DynamicEmbeddingArgs.evict_strategy = 'lfu'
songs/DynamicEmbeddingArgs.caching = True
songs/DynamicEmbeddingArgs.dist_type = 'hash_roundrobin'
towns/DynamicEmbeddingArgs.feature_names = ['home', 'work']
towns/DynamicEmbeddingArgs.table_name = 'towns'
towns/DynamicEmbeddingArgs.item_vocab_size_or_capacity = 25
towns/DynamicEmbeddingArgs.global_hbm_for_values = 999
skips/EmbeddingArgs.feature_names = ['skip']
skips/EmbeddingArgs.table_name = 'skips'
skips/EmbeddingArgs.item_vocab_size_or_capacity = 4
skips/EmbeddingArgs.sharding_type = 'data_parallel'
BenchmarkDatasetArgs.feature_args = [@plays/FeatureArgs(), @who/FeatureArgs()]
BenchmarkDatasetArgs.embedding_args = [
    @songs/DynamicEmbeddingArgs(),
    @towns/DynamicEmbeddingArgs(),
    @skips/EmbeddingArgs(),
]
BenchmarkDatasetArgs.item_feature_name='song'
BenchmarkDatasetArgs.action_feature_name='skip'
BenchmarkDatasetArgs.contextual_feature_names=['work', 'home']
BenchmarkDatasetArgs.max_num_candidates=2
BenchmarkDatasetArgs.num_generated_batches=7
)";

// hastu's own keys for ranking, splits and tables.
inline const std::string kOwnRanking = R"(
RankingArgs.loss_on_history = False
NetworkArgs.use_time_encoding = True
DatasetArgs.dataset_path = "log.csv"
DatasetArgs.columns = "label=liked"
DatasetArgs.shuffle_labels = True
DatasetArgs.split = "by_time"
DatasetArgs.test_from = "1970-01-03"
DatasetArgs.validation_from = 5
TrainerArgs.early_stopping_patience = 2
DynamicEmbeddingArgs.optimizer_str = "rowwise_adagrad"
item/DynamicEmbeddingArgs.admission_threshold = 3
)";

}  // namespace hastu::config
