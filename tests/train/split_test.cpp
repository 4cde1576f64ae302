#include "train/split.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/error.h"
#include "data/datasets/synthetic.h"
#include "train/schedule.h"
#include "train/shuffle.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A log, and its split. A window is spelt as "read|predicted>target", or as
// "read|predicted+candidates".
struct Spelt {
  Spelt(data::Interactions events, const Overrides& overrides)
      : log(std::move(events)), config(config_with(overrides)), split(split_of(log, config)) {}

  std::vector<std::string> of(const std::vector<model::Window>& windows) const {
    std::vector<std::string> texts;
    for (const model::Window& window : windows) {
      std::string& text = texts.emplace_back();
      const int32_t after = config.model.ranking ? window.candidates : 1;
      for (int32_t event = 0; event < window.length + after; ++event) {
        if (event == window.unscored) text += '|';
        if (event == window.length) text += config.model.ranking ? '+' : '>';
        text += log.item_ids[log.items[window.first + event]];
      }
    }
    return texts;
  }
  auto train() const { return of(split.train); }
  auto validation() const { return of(split.validation.windows); }
  auto test() const { return of(split.test.windows); }

  data::Interactions log;
  Config config;
  Split split;
};

const Overrides kFour{"DatasetArgs.max_history_seqlen=4"};
const Overrides kRanking =
    kFour + Overrides{"RankingArgs.num_tasks=1", "DatasetArgs.max_num_candidates=2"};

TEST(Split, HoldsOutTheLastEventAndCountsShortUsers) {
  const Spelt spelt(log_of({"12345", "6", "78", "abcdefgh"}), kFour);
  EXPECT_THAT(spelt.train(), ElementsAre("|123>4", "|cdef>g"));
  EXPECT_THAT(spelt.test(), ElementsAre("123|4>5", "|7>8", "def|g>h"));
  EXPECT_THAT(spelt.validation(), IsEmpty());
  EXPECT_EQ(spelt.split.dropped_users, 1);
}

TEST(Split, TrainsOnOneToThreeSelectsOnFourAndReportsFive) {
  const Spelt spelt(log_of({"12345", "78"}), kFour + Overrides{"DatasetArgs.validation=True"});
  EXPECT_THAT(spelt.train(), ElementsAre("|12>3"));
  EXPECT_THAT(spelt.validation(), ElementsAre("12|3>4"));
  EXPECT_THAT(spelt.test(), ElementsAre("123|4>5", "|7>8"));
}

TEST(Split, ScoresOnlyEventsThatAreReadAsAnAnswersAre) {
  const Overrides most{"DatasetArgs.split=by_ratio", "DatasetArgs.test_fraction=0.5"};
  const data::Interactions log = log_of({"abcdefghij"});
  EXPECT_THAT(Spelt(log, most).test(), ElementsAre("abcd|efghi>j"));
  for (const Overrides& close :
       {Overrides{"NetworkArgs.num_late_layers=1", "NetworkArgs.late_layer_events=4"},
        Overrides{"NetworkArgs.attention_window=1", "NetworkArgs.attention_suffix=4"}}) {
    EXPECT_THAT(Spelt(log, most + close).test(),
                ElementsAre("abcd|e>f", "abcde|fg>h", "abcdefg|hi>j"));
  }
}

TEST(Split, ScoresAWindowThatMovesInStridesAsAnAnswersDoes) {
  const Spelt spelt(log_of({"abcde", "abcdef", "abcdefg", "abcdefgh"}),
                    kFour + Overrides{"NetworkArgs.history_stride=2"});
  EXPECT_THAT(spelt.test(), ElementsAre("abc|d>e", "cd|e>f", "cde|f>g", "ef|g>h"));
}

TEST(StochasticLength, KeepsTheLatestEventsOfAsManyAsThePaperSays) {
  // To the power 1.5, that is 1,000 squared.
  const model::ModelConfig config{.max_history = 10'000};
  const auto cut = [&](int32_t length, int epoch) {
    std::vector<model::Window> windows(4'000);
    for (int64_t index = 0; index < std::ssize(windows); ++index) {
      windows[index] = {
          .first = index * length, .length = length, .unscored = length - 5, .candidates = 2};
    }
    cut_at_random(windows, config, 1.5, epoch);
    std::vector<bool> is_whole;
    for (const model::Window& window : windows) {
      EXPECT_EQ(window.first + window.length, std::ssize(is_whole) * length + length);
      EXPECT_EQ(window.length - window.unscored + window.candidates, 7);
      EXPECT_THAT(window.length, ::testing::AnyOf(length, 1'000));
      is_whole.push_back(window.length == length);
    }
    return is_whole;
  };
  EXPECT_EQ(std::ranges::count(cut(900, 0), true), 4'000);
  EXPECT_NEAR(std::ranges::count(cut(2'000, 0), true), 1'000, 100);
  EXPECT_NEAR(std::ranges::count(cut(10'000, 0), true), 40, 25);
  EXPECT_EQ(cut(2'000, 1), cut(2'000, 1));
  EXPECT_NE(cut(2'000, 1), cut(2'000, 2));
}

TEST(Split, OlderEventsArePredictedOnceEach) {
  const Overrides older{"DatasetArgs.train_on_older_events=True"};
  const data::Interactions log = log_of({"abcdefghijk"});
  EXPECT_THAT(Spelt(log, kFour + older).train(), ElementsAre("|fghi>j", "|bcde>f", "|a>b"));
  EXPECT_THAT(Spelt(log, kRanking + older).train(), ElementsAre("|defg+hi", "|a+bc"));
  EXPECT_THAT(Spelt(log, kRanking + older + Overrides{"RankingArgs.loss_on_history=False"}).train(),
              ElementsAre("defg|+hi", "bcde|+fg", "abc|+de", "a|+bc"));
}

TEST(Schedule, TheRateFallsOverTheLastEpochs) {
  const Config config{.step = {.learning_rate = 4}, .decay_epochs = 3, .epochs = 5};
  TrainerState state;
  const Schedule schedule(config, state, 1000);
  for (const float rate : {4, 4, 3, 2, 1}) {
    EXPECT_EQ(schedule.learning_rate(), rate);
    state.finished.emplace_back();
  }
}

TEST(Split, RankingHoldsOutTheLastCandidates) {
  const data::Interactions log = log_of({"abcdefghijk", "12", "345"});
  const Spelt spelt(log, kRanking + Overrides{"DatasetArgs.validation=True"});
  EXPECT_THAT(spelt.train(), ElementsAre("|bcde+fg", "|3"));
  EXPECT_THAT(spelt.validation(), ElementsAre("defg|+hi"));
  EXPECT_THAT(spelt.test(), ElementsAre("fghi|+jk", "3|+45"));
  EXPECT_EQ(spelt.split.dropped_users, 1);

  EXPECT_THAT(Spelt(log, kRanking + Overrides{"RankingArgs.loss_on_history=False"}).train(),
              ElementsAre("defg|+hi"));
  EXPECT_THAT(Spelt(log, kRanking + Overrides{"DatasetArgs.max_num_candidates=0"}).test(),
              ElementsAre("hij|k", "1|2", "34|5"));
}

TEST(Split, ByRatioTakesSeveralWindowsWhereOneIsTooFew) {
  const Overrides half{"DatasetArgs.split=by_ratio", "DatasetArgs.test_fraction=0.5"};
  const data::Interactions log = log_of({"abcdefghij"});
  EXPECT_THAT(Spelt(log, kFour + half).train(), ElementsAre("|abcd>e"));
  EXPECT_THAT(Spelt(log, kFour + half).test(), ElementsAre("bcd|e>f", "de|fg>h", "fg|hi>j"));
  EXPECT_THAT(Spelt(log, kRanking + half).test(), ElementsAre("bcde|+fg", "defg|+hi", "fghi|+j"));
}

TEST(Split, ByTimeCutsEveryUserAtOneMoment) {
  data::Interactions log = log_of({"abcde", "xyz", "12"});
  log.times = {10, 20, 30, 40, 50, 45, 46, 47, 1, 2};
  const Overrides by_time = kFour + Overrides{"DatasetArgs.split=by_time"};
  const Spelt given(log,
                    by_time + Overrides{"DatasetArgs.test_from=40", "DatasetArgs.validation=True",
                                        "DatasetArgs.validation_from=25"});
  EXPECT_THAT(given.train(), ElementsAre("|a>b", "|1>2"));
  EXPECT_THAT(given.validation(), ElementsAre("a|b>c"));
  EXPECT_THAT(given.test(), ElementsAre("ab|cd>e", "|xy>z"));
  EXPECT_EQ(given.split.test.events, 4);

  const Spelt chosen(log, by_time + Overrides{"DatasetArgs.validation=True"});
  EXPECT_EQ(chosen.split.parts.test_from, 47);
  EXPECT_EQ(chosen.split.parts.validation_from, 46);
  EXPECT_THROW(Spelt(log_of({"abc"}), by_time), InputError);
}

TEST(Split, ByUsersPredictsEveryPositionOrTheCandidates) {
  const Overrides by_users{"DatasetArgs.split=by_users", "DatasetArgs.test_fraction=0.3"};
  const data::Interactions log = log_of({"abc", "def", "0", "12345"});
  const Spelt retrieval(log, kFour + by_users);
  EXPECT_THAT(retrieval.train(), ElementsAre("|ab>c", "|de>f"));
  EXPECT_THAT(retrieval.test(), ElementsAre("|1234>5"));
  EXPECT_EQ(retrieval.split.dropped_users, 1);

  const Spelt ranking(log, kRanking + by_users + Overrides{"DatasetArgs.validation=True"});
  EXPECT_THAT(ranking.train(), ElementsAre("|a+bc"));
  EXPECT_THAT(ranking.validation(), ElementsAre("d|+ef"));
  EXPECT_THAT(ranking.test(), ElementsAre("123|+45"));
}

EventRange retrieved_by(const model::Window& window) {
  return {window.first + window.unscored + 1, window.first + window.length + 1};
}

void expect_apart_and_complete(const Spelt& spelt) {
  const bool ranks = spelt.config.model.ranking.has_value();
  const bool predicts_first_events = ranks && spelt.config.model.ranking->max_candidates == 0;
  const auto predicted_by = ranks ? ranked_by : retrieved_by;
  for (const model::Window& window : spelt.split.train) {
    const EventRange allowed = spelt.split.parts.users[window.sample].train;
    EXPECT_TRUE(window.first >= allowed.begin && predicted_by(window).end <= allowed.end);
  }
  for (const auto& [held_out, part] : {std::pair(&spelt.split.test, &data::UserParts::test),
                                       {&spelt.split.validation, &data::UserParts::validation}}) {
    std::vector<int64_t> predicted, expected;
    for (const model::Window& window : held_out->windows) {
      EXPECT_GE(window.first, spelt.log.offsets[window.sample]);
      EXPECT_TRUE(window.length >= 1 && window.length <= spelt.config.model.max_history);
      const EventRange events = predicted_by(window);
      for (int64_t event = events.begin; event < events.end; ++event) predicted.push_back(event);
    }
    for (int32_t user = 0; user < spelt.log.user_count(); ++user) {
      const data::UserParts& own = spelt.split.parts.users[user];
      for (int64_t event = (own.*part).begin; event < (own.*part).end; ++event) {
        EXPECT_GE(event, own.train.end);
        if (predicts_first_events || event > spelt.log.offsets[user]) expected.push_back(event);
      }
    }
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(predicted, expected);
    EXPECT_EQ(held_out->events, expected.size());
  }
}

TEST(Split, EachHeldOutEventIsPredictedOnceAndNeverTrainedOn) {
  const data::Interactions log = data::synthetic_log({.users = 40, .mean_length = 15});
  for (const std::string kind : {"leave_last_out", "by_time", "by_ratio", "by_users"}) {
    for (const Overrides& task : {kFour, Overrides{"DatasetArgs.max_history_seqlen=1"}, kRanking,
                                  kRanking + Overrides{"DatasetArgs.max_num_candidates=0"}}) {
      SCOPED_TRACE(kind + ", " + task.back());
      expect_apart_and_complete(
          Spelt(log, task + Overrides{"DatasetArgs.split=" + kind, "DatasetArgs.validation=True"}));
    }
  }
}

TEST(Shuffle, EachEpochHasAPermutationOfItsOwn) {
  const Spelt spelt(data::synthetic_log({.users = 50}), kFour);
  const auto order = [&](uint64_t seed, int epoch) {
    return spelt.of(shuffled(spelt.split.train, seed, epoch));
  };
  EXPECT_TRUE(std::ranges::is_permutation(order(1, 0), spelt.train()));
  EXPECT_EQ(order(1, 3), order(1, 3));
  EXPECT_NE(order(1, 3), order(1, 4));
  EXPECT_NE(order(1, 3), order(2, 3));
}

TEST(Shuffle, ALabelTakesItsActionWithIt) {
  const data::Interactions original = labelled_log(10);
  data::Interactions log = original;
  shuffle_labels(log, 1);
  EXPECT_NE(log.labels, original.labels);
  EXPECT_TRUE(std::ranges::is_permutation(log.labels, original.labels));
  for (int64_t event = 0; event < log.event_count(); ++event) {
    ASSERT_EQ(log.actions->ids[log.actions->values[event]], std::to_string(log.labels[event]));
  }
}

}  // namespace
}  // namespace hastu::train
