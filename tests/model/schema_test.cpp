#include "model/schema.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "model/retrieval_rig.h"

namespace hastu::test {
namespace {

using model::Combine;
using model::Feature;
using model::ModelConfig;
using model::Schema;

auto refusal(const char* reason) {
  return ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(reason));
}

auto checking(const Schema& schema) {
  return [schema] { check(schema); };
}

TEST(Schema, CountsTokensAndTerms) {
  ModelConfig config{.schema = {{dense_feature("item"), dynamic_feature("action"),
                                 dynamic_feature("city"), dynamic_feature("birthplace")}},
                     .max_history = 10};
  Schema& schema = config.schema;
  EXPECT_NO_THROW(check(schema));
  EXPECT_EQ(schema.context_tokens(), 2);
  EXPECT_EQ(schema.tokens_per_event(), 2);
  EXPECT_EQ(schema.terms_per_token(), 1);
  EXPECT_EQ(config.max_tokens(), 22);

  schema.features[1].combine = Combine::kSum;
  config.ranking = {.widths = {1}, .max_candidates = 3};
  EXPECT_EQ(schema.tokens_per_event(), 1);
  EXPECT_EQ(schema.terms_per_token(), 2);
  EXPECT_EQ(config.max_tokens(), 15);
}

TEST(Schema, StartsWithTheOneFeatureOfTheItem) {
  const Feature item = dense_feature("item"), action = dense_feature("action");
  const Feature genre{.name = "genre", .values = 5};
  for (const Schema& schema :
       {Schema{}, Schema{{action}}, Schema{{action, item}}, Schema{{item, genre}}}) {
    EXPECT_THAT(checking(schema), refusal("starts with the item's ID"));
  }
}

TEST(Schema, NamesTheFeatureThatItRefuses) {
  const Feature item = dense_feature("item"), city = dense_feature("city");
  Feature empty = city, summed_city = city, summed_item = item;
  empty.values = 0;
  summed_city.combine = summed_item.combine = Combine::kSum;
  EXPECT_THAT(checking({{item, empty}}), refusal("\"city\" needs at least one value, got 0"));
  EXPECT_THAT(checking({{item, summed_city}}), refusal("can be summed, and \"city\" is none"));
  EXPECT_THAT(checking({{summed_item}}), refusal("can be summed, and \"item\" is none"));
  EXPECT_THAT(checking({{item, city, dynamic_feature("city")}}),
              refusal("two features are named \"city\""));
}

TEST(Schema, LetsOnlyContextsShareATable) {
  for (const char* name : {"action", "city"}) {
    Feature sharer = dynamic_feature(name);
    sharer.table.name = "item";
    EXPECT_THAT(checking({{dynamic_feature("item"), sharer}}),
                refusal("two tables are named \"item\""));
    EXPECT_NO_THROW(check(Schema{{dense_feature("item"), sharer}}));
  }
}

TEST(Schema, HasBothWidthsOrNeither) {
  const Feature item = dynamic_feature("item");
  EXPECT_THAT(checking({.features = {item}, .item_width = 8}), refusal("got 8 and 0"));
  EXPECT_THAT(checking({.features = {item}, .context_width = 8}), refusal("got 0 and 8"));
}

TEST(Schema, OfARankingModelGoesWithNoPositionBiasAndNoNextEvent) {
  ModelConfig positioned = ranking_combinations().at("dense ranking");
  ModelConfig foreseeing = positioned;
  positioned.position_bias = true;
  foreseeing.time_bias = model::TimeBias::kNextEvent;
  EXPECT_THAT([&] { checked(positioned); }, refusal("no position bias"));
  EXPECT_THAT([&] { checked(foreseeing); }, refusal("no time of a next event"));
}

TEST(Schema, NeedsEventsThatHaveItsColumnsAndValues) {
  const data::Interactions log = featured_log(15, {12, 3});
  const ModelConfig config =
      fitted(retrieval_combinations().at("dense with contexts and action tokens"), log);
  const auto reading = [&](const auto& change) {
    return [&config, changed = log, change] {
      data::Interactions other = changed;
      change(other);
      model::Events(Device::cpu(), config, other).check_trainable(config);
    };
  };
  EXPECT_NO_THROW(reading([](auto&) {})());
  EXPECT_THAT(reading([](auto& other) { other.actions.reset(); }),
              refusal("\"action\", but the events have no such column"));
  EXPECT_THAT(reading([](auto& other) { other.contexts[1].name = "height"; }),
              refusal("\"age\", but the events have no such column"));
  EXPECT_THAT(reading([](auto& other) { other.contexts[0].values.pop_back(); }),
              refusal("\"city\", and the events have 1 of them, not 2"));
  EXPECT_THAT(reading([](auto& other) { other.times.clear(); }), refusal("the model reads times"));
  EXPECT_THAT(reading([](auto& other) { other.actions->values[3] = 8; }),
              refusal("index 8 is outside"));
  EXPECT_THAT(reading([](auto& other) { other.items[3] = -2; }), refusal("index -2 is outside"));
  EXPECT_THAT(reading([](auto& other) { other.items[3] = ops::kNoItem; }),
              refusal("IDs that it lacks"));
}

}  // namespace
}  // namespace hastu::test
