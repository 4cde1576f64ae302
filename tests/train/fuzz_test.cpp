// The texts that a run is made from, and stored as, when they are damaged.
#include "support/fuzz.h"

#include <gtest/gtest.h>

#include "core/error.h"
#include "config/config.h"
#include "config/listing.h"
#include "train/sample_configs.h"
#include "store/state_json.h"

namespace hastu::train {
namespace {

const std::vector<std::string> kPunctuation{
    "[",  "]", "(",    ")",    "{",    "}",    ",",
    ":",  "=", "'",    "\"",   "\\",   "#",    "\n",
    "\r", " ", "@",    "%",    "/",    ".",    "-",
    "_",  "e", "None", "True", "null", "\xFF", std::string(1, '\0')};

std::string spell(const std::vector<gin::Binding>& bindings) {
  std::string text;
  for (const gin::Binding& binding : bindings) {
    text += binding.scope + '/' + binding.key + " = " + gin::to_string(binding.value) + '\n';
  }
  return text;
}

TEST(GinFuzz, WhatParsesPrintsAsItself) {
  const test::Corpus corpus{
      .samples =
          {"\xEF\xBB\xBF# note\r\nA.count = -1_000  # note\r\nitem/A.rate=1e-3\n",
           "A.names = ('a#b', \"it's\", 'c\\'d',)\nA.flag = False\n",
           "A.tables = [\n  @item/B(),  # first\n  @B(),\n]\nA.map = {\n 'k': [[1.5], None]}"},
      .words = kPunctuation};
  test::fuzz(corpus, 20'000, "a.gin:", [](const std::string& text) {
    const std::string printed = spell(gin::parse(text, "a.gin"));
    EXPECT_EQ(spell(gin::parse(printed, "printed")), printed);
  });
}

TEST(GinFuzz, AnAcceptedConfigSurvivesBeingStored) {
  const test::Corpus corpus{
      .samples =
          {to_gin({}), "NetworkArgs.num_layers = 4\nOptimizerArgs.learning_rate = 0.01\n",
           "NetworkArgs.time_bias = 'next_event'  # as in the paper\nTrainerArgs.seed = 7\n"},
      .words = kPunctuation};
  test::fuzz(corpus, 1500, "a.gin:", [](const std::string& text) {
    const std::string stored = to_gin(configure({}, gin::parse(text, "a.gin")));
    EXPECT_EQ(to_gin(configure({}, gin::parse(stored, "stored"))), stored);
  });
}

TEST(GinFuzz, RankingTablesAndBenchmarksSurviveBeingStored) {
  test::Corpus corpus{.samples = {kNamedRanking, kNamedRetrieval, kBenchmark, kOwnRanking},
                      .words = kPunctuation};
  corpus.words.insert(corpus.words.end(), {"songs/", "Dynamic", "'home'", "0", "99999999999"});
  test::fuzz(corpus, 1000, "a.gin:", [](const std::string& text) {
    const Config config = config_of(text);
    const Config stored = configure({}, gin::parse(to_gin(config), "stored"));
    EXPECT_EQ(listing_as_json(stored), listing_as_json(config));
  });
}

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
}  // namespace hastu::train
