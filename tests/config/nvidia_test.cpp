// NVIDIA's fields and defaults, and the settings that have no effect.
#include <gmock/gmock.h>

#include "config/dataset.h"
#include "config/sample_configs.h"
#include "core/error.h"

namespace hastu::config {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

std::vector<std::string> unused_keys(const std::string& text) {
  const std::vector<Note> notes = notes_on(config_of(text));
  std::vector<std::string> keys(notes.size());
  std::ranges::transform(notes, keys.begin(), &Note::key);
  return keys;
}

TEST(NvidiaConfig, SetsTheTrainersFields) {
  const Config config = config_of(kNamedRanking);
  EXPECT_EQ(config.step.batch_size, 6);
  EXPECT_EQ(config.max_eval_windows(), 10);
  EXPECT_EQ(config.steps_between_evaluations, 7);
  EXPECT_EQ(config.steps_between_logs, 3);
  EXPECT_EQ(config.steps_between_checkpoints, 11);
  EXPECT_EQ(config.last_step(3), 40);
  EXPECT_EQ(config.model.seed, 8U);
  EXPECT_EQ(config.save_folder + config.load_folder + config.dataset.path, "./new/olddownloads");
  EXPECT_TRUE(config.step.prefetch && config.shuffle);
  EXPECT_EQ(config.step.learning_rate, 2e-3F);
  EXPECT_EQ(config.tensor_parallel_size, 2);
}

TEST(NvidiaConfig, SetsTheModelsFields) {
  const model::ModelConfig network = fit_to_log(config_of(kNamedRanking), log_with(1)).model;
  EXPECT_EQ(network.divisor, 77);
  EXPECT_EQ(network.precision, model::Precision::kFloat16);
  EXPECT_TRUE(network.recompute_normed && network.recompute_uvqk);
  ASSERT_TRUE(network.schema.item().is_dynamic() && network.ranking);
  EXPECT_EQ(network.schema.item_width, 8);
  EXPECT_EQ(network.schema.context_width, 4);
  EXPECT_THAT(network.ranking->widths, ElementsAre(12, 5));
  EXPECT_EQ(network.ranking->activation, model::Activation::kGelu);
  EXPECT_FALSE(network.ranking->bias);
  EXPECT_EQ(network.ranking->max_candidates, 4);
  EXPECT_EQ(network.ranking->candidate_group, 2);

  const Config retrieval = config_of(kNamedRetrieval);
  EXPECT_TRUE(retrieval.has_dynamic_tables() && !retrieval.model.ranking);
  EXPECT_EQ(retrieval.step.negatives, 17);
  EXPECT_THAT(retrieval.metrics,
              ElementsAre(Metric{Metric::Kind::kNdcg, 7}, Metric{Metric::Kind::kHitRate, 300},
                          Metric{Metric::Kind::kMrr}));
}

TEST(NvidiaConfig, ANamedDataSetBringsNvidiasDefaultsWhereverItIsBound) {
  const Config config = config_of(
      "OptimizerArgs.adam_beta2 = 0.5\nTrainerArgs.train_batch_size = 3\n"
      "DatasetArgs.dataset_name = 'ml-1m'");
  EXPECT_EQ(config.step.beta2, 0.5F);
  EXPECT_EQ(config.step.weight_decay, 0.01F);
  EXPECT_EQ(config.step.negatives, 3 * 200);
  EXPECT_EQ(config.model.norm_epsilon, 1e-5F);
  EXPECT_EQ(config.model.variant, model::Variant::kNvidia);
  EXPECT_EQ(config.positions, 8192);
  EXPECT_FALSE(config.shuffle || config.step.prefetch || config.model.position_bias);
  EXPECT_EQ(config.split.kind, SplitKind::kByUsers);
  EXPECT_EQ(config.split.test_fraction, 0.3);
  EXPECT_EQ(config.removed, model::Removed::kNothing);
  EXPECT_EQ(config.last_step(9), 9);
  EXPECT_EQ(config.steps_between_evaluations, 100);
  EXPECT_EQ(config.epochs_between_evaluations, 0);
  EXPECT_EQ(config_of("DatasetArgs.dataset_name = 'ml-1m'").step.negatives, 4096);
  EXPECT_EQ(to_gin(config_of("DatasetArgs.dataset_name = None")), to_gin({}));
}

TEST(NvidiaConfig, TrainingEndsAtTheFirstLimit) {
  EXPECT_EQ(config_of("").last_step(2), 200);
  EXPECT_EQ(config_of("TrainerArgs.max_train_iters = 999").last_step(2), 999);
  EXPECT_EQ(config_of(kNamedRanking + "\nTrainerArgs.num_epochs = 4").last_step(3), 12);
  EXPECT_THROW(config_of("TrainerArgs.max_train_iters = 20001").last_step(1), InputError);
}

TEST(NvidiaConfig, ContextsSeeTheHistoryOnlyIfNoneOfItIsPredicted) {
  const auto sees = [](const std::string& more) {
    return config_of(kNamedRanking + '\n' + more).model.contexts_see_history;
  };
  EXPECT_TRUE(sees(""));
  EXPECT_FALSE(sees("NetworkArgs.disable_contextual_mask = True"));
  EXPECT_FALSE(sees("RankingArgs.loss_on_history = True"));
  EXPECT_FALSE(sees("DatasetArgs.max_num_candidates = 0"));
  EXPECT_FALSE(config_of(kNamedRetrieval).model.contexts_see_history);
}

TEST(NvidiaConfig, ReportsWhatHasNoEffect) {
  EXPECT_THAT(unused_keys(kNamedRanking),
              ElementsAre("TrainerArgs.enable_balanced_shuffler", "TrainerArgs.profile",
                          "TrainerArgs.profile_step_start", "TrainerArgs.profile_step_end",
                          "TensorModelParallelArgs.tensor_model_parallel_size",
                          "NetworkArgs.embedding_backend"));
  EXPECT_THAT(unused_keys(kNamedRetrieval), ElementsAre("RetrievalArgs.l2_norm_eps"));
  EXPECT_THAT(unused_keys(kBenchmark),
              ElementsAre("skips/EmbeddingArgs.sharding_type", "songs/DynamicEmbeddingArgs.caching",
                          "songs/DynamicEmbeddingArgs.dist_type",
                          "songs/DynamicEmbeddingArgs.item_vocab_gpu_capacity_ratio"));
  EXPECT_THAT(unused_keys(kOwnRanking), IsEmpty());
  EXPECT_THAT(unused_keys(to_gin({})), IsEmpty());
}

TEST(NvidiaConfig, ReportsWhatOtherSettingsLeaveWithoutEffect) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {"", "TrainerArgs.eval_batch_size", "4"},
      {"", "DatasetArgs.test_fraction", "0.5"},
      {"", "NetworkArgs.target_group_size", "2"},
      {"", "NetworkArgs.use_time_encoding", "True"},
      {"RetrievalArgs.loss = 'full_softmax'", "RetrievalArgs.negatives_from", "'catalogue'"},
      {kOwnRanking, "RetrievalArgs.negatives_from", "'batch'"},
      {"", "item/DynamicEmbeddingArgs.evict_strategy", "'lfu'"},
      {"", "a/FeatureArgs.is_jagged", "True"},
      {"OptimizerArgs.optimizer_str = 'sgd'", "OptimizerArgs.adam_beta1", "0.5"},
      {kOwnRanking, "RetrievalArgs.num_negatives", "5"},
      {kOwnRanking, "EmbeddingArgs.item_vocab_size_or_capacity", "5"},
      {kBenchmark, "DatasetArgs.max_num_candidates", "5"},
      {kBenchmark, "sizes/RandomDistribution.alpha", "2"},
      {kBenchmark, "song/DynamicEmbeddingArgs.evict_strategy", "'lru'"},
      {kBenchmark + "plays/FeatureArgs.is_jagged = False", "sizes/RandomDistribution.low", "2"},
      {kBenchmark + kNamedRetrieval, "BenchmarkDatasetArgs.num_generated_batches", "2"},
  };
  for (const auto& [text, key, value] : cases) {
    const std::string config = std::string(text).append("\n").append(key).append("=").append(value);
    EXPECT_THAT(unused_keys(config), ::testing::Contains(key));
  }
}

TEST(NvidiaConfig, ItsOwnTextGivesItBackWithItsNotes) {
  for (const std::string& text : {kNamedRanking, kNamedRetrieval, kBenchmark, kOwnRanking}) {
    const std::string printed = to_gin(config_of(text));
    EXPECT_EQ(to_gin(config_of(printed)), printed);
    EXPECT_EQ(unused_keys(printed), unused_keys(text));
    EXPECT_TRUE(changes_between(config_of(text), config_of(printed)).empty());
  }
}

TEST(NvidiaConfig, ChangesSayWhetherAResumedRunMayMakeThem) {
  const Config before = config_of(to_gin(config_of(kOwnRanking)));
  const auto change = [&](const std::string& text) {
    const auto changes = changes_between(before, configure(before, gin::parse(text, "b.gin")));
    return changes.empty() ? "none"
                           : changes[0].description + (changes[0].allowed_on_resume ? "" : "!");
  };
  EXPECT_EQ(change(kOwnRanking), "none");
  EXPECT_EQ(change("action/DynamicEmbeddingArgs.evict_strategy = 'LRU'"), "none");
  EXPECT_EQ(change("item/DynamicEmbeddingArgs.global_hbm_for_values = 5"),
            "item/DynamicEmbeddingArgs.global_hbm_for_values from None to 5");
  EXPECT_EQ(change("item/DynamicEmbeddingArgs.admission_threshold = 1"),
            "item/DynamicEmbeddingArgs.admission_threshold from 3 to 1!");
  EXPECT_EQ(change("NetworkArgs.actions = 'sum'"), R"(NetworkArgs.actions from "token" to "sum"!)");
  EXPECT_THAT(change("DatasetArgs.max_sequence_length = 200"), ::testing::EndsWith("!"));
  EXPECT_FALSE(changes_between({}, before).at(0).allowed_on_resume);
}

TEST(Benchmark, HasTheFeaturesThatItDescribes) {
  const Config config = config_of(kBenchmark);
  const data::Interactions log = benchmark_log(config);
  EXPECT_EQ(log.user_count(), 100);  // of whom 70% are 7 batches
  std::vector<int64_t> lengths(log.user_count());
  for (int32_t user = 0; user < log.user_count(); ++user) lengths[user] = log.length(user);
  EXPECT_EQ(std::ranges::min(lengths), 3);
  EXPECT_EQ(std::ranges::max(lengths), 20);
  EXPECT_TRUE(log.item_ids.find("100") && !log.item_ids.find("99") && log.item_count() <= 50);
  EXPECT_EQ(log.actions.value().ids.size(), 4);
  EXPECT_EQ(log.contexts.at(0).name, "work");
  EXPECT_EQ(std::ranges::max(log.labels), 7);
  EXPECT_TRUE(log == benchmark_log(config));
  EXPECT_FALSE(log == benchmark_log(config_of(kBenchmark + "TrainerArgs.seed = 1")));

  const model::ModelConfig network = fit_to_log(config, log).model;
  EXPECT_EQ(network.max_history, 18);
  EXPECT_EQ(network.max_tokens(), 2 + 2 * 18 + 2);
  const auto tables = tables_of(network);
  EXPECT_EQ(tables.at(0).name, "songs");
  EXPECT_EQ(tables.at(0).config.eviction, embedding::Eviction::kLfu);
  EXPECT_EQ(tables.at(0).config.gpu_bytes, 10 * 50 * 4 * 3);
  EXPECT_EQ(tables.at(0).config.initial_bound, 0.05F);
  EXPECT_EQ(tables.at(2).name, tables.at(3).name);
  EXPECT_EQ(tables.at(2).config.capacity, 25);
  EXPECT_EQ(tables.at(2).config.gpu_bytes, 999);
}

TEST(Benchmark, DrawsClassesForAHeadThatHasThem) {
  const data::Interactions log = benchmark_log(config_of(kBenchmark + "RankingArgs.num_tasks = 1"));
  EXPECT_EQ(std::ranges::max(log.labels), 2);
}

TEST(Benchmark, NamesWhatIsWrongWithIt) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"BenchmarkDatasetArgs.item_feature_name = 'tune'", R"("tune" is not in feature_args)"},
      {"BenchmarkDatasetArgs.action_feature_name = 'song'", "two roles"},
      {"BenchmarkDatasetArgs.embedding_args = []", "not in embedding_args"},
      {"BenchmarkDatasetArgs.feature_args = [@paly/FeatureArgs()]", "@paly/FeatureArgs() needs"},
      {"BenchmarkDatasetArgs.feature_args = [@a/EmbeddingArgs()]", "@scope/FeatureArgs()"},
      {"BenchmarkDatasetArgs.max_num_candidates = 20", "must be at least 21"},
      {"BenchmarkDatasetArgs.num_generated_batches = 1000000\nTrainerArgs.train_batch_size = 999",
       "lower BenchmarkDatasetArgs.num_generated_batches"},
      {"who/FeatureArgs.max_sequence_length = 2", "a context is one token"},
      {"skips/EmbeddingArgs.table_name = 'songs'", "two tables are named"},
      {"skips/EmbeddingArgs.feature_names = ['skip', 'mood']", "only contexts can share"},
      {"sizes/RandomDistribution.high = 21", "above max_sequence_length"},
      {"sizes/RandomDistribution.std = None", "@sizes/RandomDistribution(): a normal"},
      {"plays/FeatureArgs.value_dists = {'sng': @hits/RandomDistribution()}", R"("sng")"},
      {"NetworkArgs.embeddings = 'dense'", R"(must be "dynamic")"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { benchmark_log(config_of(kBenchmark + each.first)); },
                ThrowsMessage<InputError>(HasSubstr(each.second)));
  }
}

}  // namespace
}  // namespace hastu::config
