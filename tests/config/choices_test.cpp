#include <gmock/gmock.h>

#include "config/config.h"
#include "data/datasets/synthetic.h"
#include "data/small_logs.h"

namespace hastu::config {
namespace {

Config chosen_for(const data::Interactions& log, const std::string& text = "") {
  const Config given = configure({}, with_recipe(gin::parse(text, "a.gin"), "a.gin"));
  return fit(configure(given, choices_for(given, log)), model::vocabulary_of(log));
}

TEST(AutoRecipe, FollowsTheLog) {
  const Config small =
      chosen_for(data::synthetic_log({.users = 100, .items = 100, .mean_length = 10}));
  const Config large =
      chosen_for(data::synthetic_log({.users = 1500, .items = 2000, .mean_length = 100}));
  EXPECT_LT(small.model.width, large.model.width);
  EXPECT_LT(small.model.max_history, large.model.max_history);
  EXPECT_LT(small.step.batch_size, large.step.batch_size);
  EXPECT_GT(small.model.layer_dropout, large.model.layer_dropout);
  EXPECT_TRUE(large.patience > 0 && large.train_on_older_events && notes_on(large).empty());
  EXPECT_TRUE(chosen_for(test::labelled_log()).model.schema.has(model::Scope::kEvent));
}

TEST(AutoRecipe, BoundKeysWinAndTheRestAgreesWithThem) {
  const Config config = chosen_for(test::labelled_log(), R"(
NetworkArgs.hidden_size = 192
NetworkArgs.actions = "none"
DatasetArgs.max_history_seqlen = 7
TrainerArgs.num_epochs = 9
RetrievalArgs.num_negatives = 5)");
  EXPECT_TRUE(config.has_stages());
  EXPECT_EQ(config.model.heads * config.model.head_dim, 192);
  EXPECT_FALSE(config.model.schema.has(model::Scope::kEvent));
  EXPECT_EQ(config.model.max_history, 7);
  EXPECT_EQ(std::pair(config.epochs, config.patience), std::pair(9, 0));
  EXPECT_EQ(std::pair(config.step.loss, config.step.negatives),
            std::pair(model::Loss::kSampledSoftmax, 5));
}

TEST(AutoRecipe, SamplesWithMixedNegativesUnlessTheyAreToBeFew) {
  using model::Negatives;
  const auto negatives_for = [](const std::string& text) {
    const model::StepConfig step = chosen_for(test::labelled_log(), text).step;
    return std::pair(step.negatives_from, step.negatives);
  };
  const std::string sampled = "RetrievalArgs.loss = 'sampled_softmax'\n";
  EXPECT_EQ(negatives_for(sampled), std::pair(Negatives::kMixed, 4096));
  EXPECT_EQ(negatives_for("RetrievalArgs.num_negatives = 2000"),
            std::pair(Negatives::kMixed, 2000));
  EXPECT_EQ(negatives_for("RetrievalArgs.num_negatives = 99"),
            std::pair(Negatives::kCatalogue, 99));
  EXPECT_EQ(negatives_for(sampled + "RetrievalArgs.negatives_from = 'catalogue'"),
            std::pair(Negatives::kCatalogue, 256));
  EXPECT_EQ(negatives_for("NetworkArgs.embeddings = 'dynamic'"), std::pair(Negatives::kBatch, 256));
}

TEST(AutoRecipe, LeavesAWholeRecipeAlone) {
  const std::string shape = R"(
NetworkArgs.num_layers = 1
NetworkArgs.hidden_size = 8
NetworkArgs.num_attention_heads = 1
NetworkArgs.kv_channels = 8
)";
  const data::Interactions log = test::labelled_log();
  EXPECT_FALSE(chosen_for(log, shape).has_stages());
  EXPECT_EQ(chosen_for(log, shape).epochs, 100);
  EXPECT_FALSE(chosen_for(log, "NetworkArgs.preset = 'paper'").has_stages());
  EXPECT_TRUE(chosen_for(log, shape + "TrainerArgs.recipe = 'auto'").has_stages());
  for (const auto& file : std::filesystem::directory_iterator(HASTU_SOURCE_DIR "/configs")) {
    EXPECT_FALSE(configure({}, read_bindings(file.path(), {})).has_stages()) << file.path();
  }
}

TEST(AutoRecipe, PrintsAsAConfigThatStillFollowsTheLog) {
  const data::Interactions log = test::labelled_log();
  const std::string stored = to_gin(chosen_for(log));
  EXPECT_EQ(to_gin(chosen_for(log, to_gin(configure({}, {})))), stored);
  EXPECT_EQ(to_gin(chosen_for(log, stored)), stored);
}

}  // namespace
}  // namespace hastu::config
