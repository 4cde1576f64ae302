// What a config makes of a log: tables, the head and the length of a history.
#include <gmock/gmock.h>

#include "config/sample_configs.h"
#include "core/error.h"

namespace hastu::config {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kRanking = "RankingArgs.prediction_head_bias = True\n";

model::ModelConfig fitted(const std::string& text, const data::Interactions& log = log_with(1)) {
  return fit_to_log(config_of(text), log).model;
}

TEST(Fit, TimeBiasFollowsTheLogUnlessItIsSet) {
  EXPECT_EQ(fitted("").time_bias, model::TimeBias::kOwnEvent);
  EXPECT_EQ(fitted("", {}).time_bias, model::TimeBias::kNone);
  EXPECT_EQ(fitted(kRanking + "NetworkArgs.time_bias = 'auto'").time_bias,
            model::TimeBias::kOwnEvent);
  EXPECT_EQ(fitted(kRanking).time_bias, model::TimeBias::kNone);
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
  const auto tables = tables_of(network);
  const auto named = [](const char* name) { return Field(&model::DynamicTable::name, name); };
  EXPECT_THAT(tables, ElementsAre(named("item"), named("action"), named("user_id"), named("sex")));
  EXPECT_FALSE(tables.at(0).config.gpu_bytes);
  EXPECT_TRUE(tables_of(fitted("")).empty());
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
    return fit_to_log(stored, log_with(1), carried).model.schema.item().table.config.capacity;
  };
  EXPECT_EQ(capacity({{"action", 7}}), 30);
  EXPECT_EQ(capacity({{"item", 7}}), 37);
  EXPECT_EQ(capacity({{"item", 25}}), 40);
}

TEST(Fit, ScopesSetSingleTables) {
  const auto tables = tables_of(
      fitted(kOwnRanking + "item/DynamicEmbeddingArgs.item_vocab_gpu_capacity = 8\n"
                           "action/DynamicEmbeddingArgs.optimizer_str = 'sgd'\n"
                           "both/DynamicEmbeddingArgs.feature_names = ['sex', 'user_id']"));
  EXPECT_EQ(tables.at(0).config.admission_threshold, 3);
  EXPECT_EQ(tables.at(0).config.optimizer, embedding::Optimizer::kRowwiseAdagrad);
  EXPECT_EQ(tables.at(0).config.gpu_bytes, 8 * 51 * 4);
  EXPECT_EQ(tables.at(1).config.admission_threshold, 1);
  EXPECT_EQ(tables.at(1).config.optimizer, embedding::Optimizer::kSgd);
  EXPECT_EQ(tables.at(2).name, tables.at(3).name);
  EXPECT_EQ(tables.at(2).config.capacity, 14);
}

TEST(Fit, ANamedDataSetHasNvidiasTables) {
  const auto tables = tables_of(fitted(kNamedRanking));
  EXPECT_EQ(tables.at(0).config.capacity, 30);
  EXPECT_FLOAT_EQ(tables.at(0).config.initial_bound, 3.1622777e-4F);
  EXPECT_EQ(tables.at(0).config.gpu_bytes, int64_t{5'000'000} * 8 * 4 * 3);
  EXPECT_EQ(tables.at(0).config.beta2, 0.95F);
  EXPECT_EQ(tables.at(2).config.gpu_bytes, int64_t{5'000'000} * 4 * 4 * 3);
  EXPECT_FALSE(tables.at(3).config.gpu_bytes);
}

// Each feature as "name", with a + before it if it is summed and a # after it if it is dynamic.
std::string schema_of(const std::string& text) {
  const model::Schema schema = fitted(text).schema;
  std::string spelt;
  for (const model::Feature& feature : schema.features) {
    spelt += (feature.combine == model::Combine::kSum ? " +" : " ") + feature.name +
             (feature.is_dynamic() ? "#" : "");
  }
  return spelt.substr(1);
}

TEST(Preset, GivesOneOfTheTwoPublishedModels) {
  const Config paper = fit_to_log(config_of("NetworkArgs.preset = 'paper'"), log_with(1));
  EXPECT_EQ(to_gin(paper), to_gin(fit_to_log(config_of(""), log_with(1))));
  EXPECT_EQ(schema_of(""), "item");
  EXPECT_EQ(paper.model.variant, model::Variant::kPaper);
  EXPECT_TRUE(paper.model.position_bias && paper.step.reads_catalogue());
  EXPECT_EQ(paper.model.divisor, 211);

  const std::string preset = "NetworkArgs.preset = 'nvidia'";
  const Config nvidia = fit_to_log(config_of(preset), log_with(1));
  EXPECT_EQ(to_gin(nvidia),
            to_gin(fit_to_log(config_of("NetworkArgs.embeddings = 'dynamic'"), log_with(1))));
  EXPECT_EQ(schema_of(preset), "item# rating# user_id# sex#");
  EXPECT_EQ(nvidia.model.variant, model::Variant::kNvidia);
  EXPECT_FALSE(nvidia.model.position_bias || nvidia.model.reads_times());
  EXPECT_EQ(nvidia.step.negatives_from, model::Negatives::kBatch);
  EXPECT_EQ(nvidia.model.divisor, 2 + 2 * 200);
}

TEST(Preset, GivesWayToEachKeyAndTheResultIsStored) {
  const std::string nvidia = "NetworkArgs.preset = 'nvidia'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"NetworkArgs.actions = 'sum'", "item +rating"},
      {"NetworkArgs.actions = 'token'\nNetworkArgs.contexts = 'token'", "item rating user_id sex"},
      {"NetworkArgs.embeddings = 'dynamic'\nNetworkArgs.preset = 'paper'", "item#"},
      {nvidia + "NetworkArgs.embeddings = 'dense'", "item rating user_id sex"},
      {"NetworkArgs.actions = 'none'\n" + nvidia, "item# user_id# sex#"},
      {nvidia + "NetworkArgs.contexts = 'none'\nNetworkArgs.position_bias = True", "item# rating#"},
      {nvidia + "RetrievalArgs.loss = 'full_softmax'", "item# rating# user_id# sex#"},
      {kRanking + "NetworkArgs.preset = 'paper'", "item"},
      {"RankingArgs.loss_on_history = False\nNetworkArgs.actions = 'sum'",
       "item# +rating# user_id# sex#"},
  };
  for (const auto& [text, schema] : cases) {
    EXPECT_EQ(schema_of(text), schema) << text;
    const std::string stored = to_gin(fit_to_log(config_of(text), log_with(1)));
    EXPECT_EQ(schema_of(stored), schema) << text;
    EXPECT_EQ(to_gin(fit_to_log(config_of(stored), log_with(1))), stored);
  }
  EXPECT_TRUE(config_of(nvidia + "NetworkArgs.embeddings = 'dense'").step.reads_catalogue());
  EXPECT_TRUE(
      config_of(nvidia + "RetrievalArgs.negatives_from = 'catalogue'").step.reads_catalogue());
  EXPECT_FALSE(fitted(kRanking + "NetworkArgs.preset = 'paper'").position_bias);
}

TEST(Preset, ThePapersPositionsCoverEveryToken) {
  EXPECT_EQ(fitted("NetworkArgs.actions = 'sum'").positions, 211);
  EXPECT_EQ(fitted("NetworkArgs.actions = 'token'\nNetworkArgs.contexts = 'token'").positions,
            2 + 2 * 200 + 11);
}

TEST(Fit, NamesWhatTheLogLacks) {
  const std::string arch = "RankingArgs.prediction_head_arch = ";
  const std::string tables = kRanking + "a/DynamicEmbeddingArgs.feature_names = ";
  const std::string catalogue =
      "NetworkArgs.preset = 'nvidia'\nRetrievalArgs.negatives_from = 'catalogue'\n"
      "item/DynamicEmbeddingArgs.";
  const std::vector<std::tuple<std::string, data::Interactions, std::string>> cases{
      {kRanking, {}, "ranking needs labels"},
      {kRanking, log_with(INT32_MAX), "there can be 65536 classes"},
      {arch + "[1]", log_with(5), R"("liked" goes up to 5)"},
      {arch + "[5]", log_with(5), "takes 0 to 4"},
      {arch + "[3]", log_with(3, {"a", "b"}), "must end in the number of tasks, which is 2"},
      {"RankingArgs.num_tasks = 3", log_with(3, {"a", "b"}), "the log has 2 tasks: a, b"},
      {kRanking + "DatasetArgs.max_sequence_length = 22", log_with(1), "leaves no history"},
      {"NetworkArgs.num_position_buckets = 199", log_with(1), "must be at least"},
      {"NetworkArgs.num_position_buckets = 211\nNetworkArgs.actions = 'token'", log_with(1),
       "which are 400"},
      {catalogue + "item_vocab_size_or_capacity = 29", log_with(1), "each of its 30 items"},
      {catalogue + "admission_threshold = 2", log_with(1), "each of its 30 items"},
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
}  // namespace hastu::config
