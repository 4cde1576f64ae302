// Configs, and the text that they are stored as, when they are damaged.
#include "support/fuzz.h"

#include <gtest/gtest.h>

#include "config/config.h"
#include "config/listing.h"
#include "config/sample_configs.h"

namespace hastu::config {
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

}  // namespace
}  // namespace hastu::config
