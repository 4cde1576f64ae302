#include "store/state_json.h"

#include <gtest/gtest.h>

#include "core/error.h"
#include "support/fuzz.h"

namespace hastu::store {
namespace {

const std::vector<std::string> kPunctuation{
    "[", "]", "{", "}", ",", ":",    "\"",   "\\",
    " ", "@", ".", "-", "e", "null", "\xFF", std::string(1, '\0')};

TEST(TrainerStateFuzz, AnAcceptedStateSurvivesBeingStored) {
  const Measurement retrieval{.test = {.at = {{10, {0.5, 0.25}}}, .mrr = 0.125}};
  const Metrics ranking{.auc = {0.75, std::nullopt}, .log_loss = {0.5, 0.25}};
  const TrainerState state{.finished = {{.windows = 30,
                                         .tokens = 900,
                                         .measurement = retrieval,
                                         .tables = {{"item", {}}}}},
                           .intervals = {{.step = 2, .loss_sum = 4.5}},
                           .best = Milestone{1, 2, {ranking, ranking}},
                           .read_options = {.columns = "user=1", .minimum = {5, 5}},
                           .carried_keys = {{"item", 40}}};
  test::fuzz({{to_json(state)}, kPunctuation}, 3000, "checkpoint", [](const std::string& text) {
    const std::string stored = to_json(parse_trainer_state(text, 0, "checkpoint"));
    EXPECT_EQ(to_json(parse_trainer_state(stored, 0, "stored")), stored);
  });
}

TEST(TrainerState, OfARunFromBeforeTheFiltersStillOpens) {
  const TrainerState state = parse_trainer_state(
      R"({"finished":[],"current":{"windows":3,"tokens":9,"loss_sum":1.5,"train_seconds":0.1,)"
      R"("eval_seconds":0.0,"test":null},"columns":"time=none","ties":"shuffle"})",
      1, "checkpoint");
  EXPECT_EQ(state.current.windows, 3);
  EXPECT_EQ(state.read_options.columns, "time=none");
  EXPECT_EQ(state.read_options.ties, data::Ties::kShuffle);
  EXPECT_EQ(state.read_options.time_format, data::TimeFormat::kAuto);
  EXPECT_EQ(state.read_options.missing, data::Missing::kStop);
  EXPECT_FALSE(state.read_options.minimum.filters());
}

TEST(TrainerState, IsRefusedWhenNestedDeeply) {
  const std::string deep = std::string(500'000, '[') + std::string(500'000, ']');
  EXPECT_THROW(parse_trainer_state(R"({"a":)" + deep + R"(,"b":1,"c":2})", 0, "checkpoint"),
               InputError);
}

}  // namespace
}  // namespace hastu::store
