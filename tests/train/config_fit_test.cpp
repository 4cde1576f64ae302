// What a config makes of a log: tables, the head and the length of a history.
#include <gmock/gmock.h>

#include "core/error.h"
#include "train/sample_configs.h"

namespace hastu::train {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kRanking = "RankingArgs.prediction_head_bias = True\n";

data::IdMap ids_of(int count) {
  data::IdMap ids;
  for (int id = 0; id < count; ++id) ids.add(std::to_string(id));
  return ids;
}

// Only what fit_to_log() reads of a log.
data::Interactions log_with(int32_t highest_label, std::vector<std::string> tasks = {"liked"}) {
  return {.item_ids = ids_of(30),
          .times = {0},
          .actions = data::Feature{"rating", ids_of(5)},
          .contexts = {{"user_id", ids_of(12)}, {"sex", ids_of(2)}},
          .labels = {0, highest_label},
          .tasks = std::move(tasks)};
}

model::ModelConfig fitted(const std::string& text, const data::Interactions& log = log_with(1)) {
  return fit_to_log(config_of(text), log).model;
}

TEST(Fit, TimeBiasFollowsTheLogUnlessItIsSet) {
  EXPECT_EQ(fitted("").time_bias, model::TimeBias::kOwnEvent);
  EXPECT_EQ(fitted("", {}).time_bias, model::TimeBias::kNone);
  EXPECT_EQ(fitted(kRanking + "NetworkArgs.time_bias = 'auto'").time_bias, model::TimeBias::kNone);
  for (const char* text :
       {"NetworkArgs.time_bias = 'own_event'", "DatasetArgs.split = 'by_time'",
        "NetworkArgs.embeddings = 'dynamic'\nNetworkArgs.use_time_encoding = True"}) {
    EXPECT_THAT([&] { fitted(text, {}); }, ThrowsMessage<InputError>(HasSubstr("needs times")));
  }
}

TEST(Fit, OneKeyOfRankingArgsIsEnough) {
  const Config config = fit_to_log(config_of(kRanking), log_with(1));
  const model::ModelConfig& network = config.model;
  EXPECT_EQ(network.max_tokens(), 2 + 2 * 200 + 20);
  EXPECT_EQ(network.positions, 8192);
  EXPECT_EQ(network.variant, model::Variant::kNvidia);
  EXPECT_TRUE(config.loss_on_history && !network.position_bias);
  EXPECT_EQ(config.stopping_metric.name(), "AUC");
  const model::Features& features = network.features.value();
  EXPECT_EQ(features.items.name + ' ' + features.actions.value().name + ' ' +
                features.context_tables.at(1).name,
            "item action sex");
  EXPECT_THAT(features.contexts, ElementsAre(0, 1));
  EXPECT_FALSE(features.items.config.gpu_bytes);
  EXPECT_FALSE(fitted("").features);
}

TEST(Fit, TheHeadFollowsTheLabelsAndThenStays) {
  EXPECT_THAT(fitted(kRanking).ranking->widths, ElementsAre(50, 1));
  EXPECT_THAT(fitted(kRanking, log_with(1, {"a", "b", "c"})).ranking->widths, ElementsAre(50, 3));
  EXPECT_THAT(fitted("RankingArgs.num_tasks = 3", log_with(7)).ranking->widths, ElementsAre(50, 3));
  const Config classes = fit_to_log(config_of(kRanking), log_with(4));
  EXPECT_TRUE(classes.model.ranking->multi_class());
  EXPECT_THAT(fitted(to_gin(classes), log_with(1)).ranking->widths, ElementsAre(50, 5));
}

TEST(Fit, TheOlderLengthCountsContextsAndCandidatesInRankingAlone) {
  EXPECT_EQ(fitted(kNamedRanking).max_history, 30 - 2 - 4);
  EXPECT_EQ(fitted(kNamedRanking + "\nDatasetArgs.max_history_seqlen = 30").max_history, 30);
  EXPECT_EQ(fitted(kNamedRetrieval + "DatasetArgs.max_sequence_length = 30").max_history, 30);
  const Config once = fit_to_log(config_of(kNamedRanking), log_with(1));
  EXPECT_EQ(fit_to_log(once, log_with(1)).model.max_history, 24);
  EXPECT_EQ(fitted(to_gin(once)).max_history, 24);
}

TEST(Fit, ATableIsAsLargeAsItsKeysOrItsCapacityAllow) {
  const Config config = config_of(kRanking + "DynamicEmbeddingArgs.item_vocab_size_or_capacity=40");
  const Config stored = config_of(to_gin(fit_to_log(config, log_with(1))));
  const auto capacity = [&](const CarriedKeys& carried) {
    return fit_to_log(stored, log_with(1), carried).model.features->items.config.capacity;
  };
  EXPECT_EQ(capacity({{"action", 7}}), 30);
  EXPECT_EQ(capacity({{"item", 7}}), 37);
  EXPECT_EQ(capacity({{"item", 25}}), 40);
}

TEST(Fit, ScopesSetSingleTables) {
  const model::Features features =
      fitted(kOwnRanking +
             "item/DynamicEmbeddingArgs.item_vocab_gpu_capacity = 8\n"
             "action/DynamicEmbeddingArgs.optimizer_str = 'sgd'\n"
             "both/DynamicEmbeddingArgs.feature_names = ['sex', 'user_id']")
          .features.value();
  EXPECT_EQ(features.items.config.admission_threshold, 3);
  EXPECT_EQ(features.items.config.optimizer, embedding::Optimizer::kRowwiseAdagrad);
  EXPECT_EQ(features.items.config.gpu_bytes, 8 * 51 * 4);
  EXPECT_EQ(features.actions->config.admission_threshold, 1);
  EXPECT_EQ(features.actions->config.optimizer, embedding::Optimizer::kSgd);
  EXPECT_THAT(features.contexts, ElementsAre(0, 0));
  EXPECT_EQ(features.context_tables.at(0).config.capacity, 14);
}

TEST(Fit, ANamedDataSetHasNvidiasTables) {
  const model::Features features = fitted(kNamedRanking).features.value();
  EXPECT_EQ(features.items.config.capacity, 30);
  EXPECT_FLOAT_EQ(features.items.config.initial_bound, 3.1622777e-4F);
  EXPECT_EQ(features.items.config.gpu_bytes, int64_t{5'000'000} * 8 * 4 * 3);
  EXPECT_EQ(features.items.config.beta2, 0.95F);
  EXPECT_EQ(features.context_tables.at(0).config.gpu_bytes, int64_t{5'000'000} * 4 * 4 * 3);
  EXPECT_FALSE(features.context_tables.at(1).config.gpu_bytes);
}

TEST(Fit, NamesWhatTheLogLacks) {
  const std::string arch = "RankingArgs.prediction_head_arch = ";
  const std::string tables = kRanking + "a/DynamicEmbeddingArgs.feature_names = ";
  const std::vector<std::tuple<std::string, data::Interactions, std::string>> cases{
      {kRanking, {}, "ranking needs labels"},
      {kRanking, log_with(INT32_MAX), "there can be 65536 classes"},
      {arch + "[1]", log_with(5), R"("liked" goes up to 5)"},
      {arch + "[5]", log_with(5), "takes 0 to 4"},
      {arch + "[3]", log_with(3, {"a", "b"}), "must end in the number of tasks, which is 2"},
      {"RankingArgs.num_tasks = 3", log_with(3, {"a", "b"}), "the log has 2 tasks: a, b"},
      {kRanking + "DatasetArgs.max_sequence_length = 22", log_with(1), "leaves no history"},
      {"NetworkArgs.num_position_buckets = 199", log_with(1), "must be at least"},
      {kRanking + "itme/DynamicEmbeddingArgs.evict_strategy = 'lfu'", log_with(1),
       "it has item, action, user_id, sex"},
      {tables + "['item', 'sex']", log_with(1), "only contexts can share"},
      {tables + "['sex']\nsex/DynamicEmbeddingArgs.admission_threshold = 2", log_with(1),
       "has two tables"},
      {kRanking + "sex/DynamicEmbeddingArgs.table_name = 'item'", log_with(1), "two tables are"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { fitted(std::get<0>(each), std::get<1>(each)); },
                ThrowsMessage<InputError>(HasSubstr(std::get<2>(each))));
  }
}

}  // namespace
}  // namespace hastu::train
