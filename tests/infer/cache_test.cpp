// The cache never changes an answer: each is compared with evaluation's, which has no cache.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "serve/rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using infer::Totals;
using serve::Action;

// A rig and its engine.
struct Served {
  Served(const Device& device, const model::ModelConfig& config, CacheSize size = {})
      : rig(device, config), engine(device, rig.source(), rig.options(size)) {}

  void add(const std::string& user, const History& events) {
    engine.call(Action::kAddEvents, {.user = user, .history = events});
  }

  // Checks the answer, and returns how many tokens came from the cache.
  int64_t check(const Request& request, const History& history) {
    const int64_t before = totals().reused_tokens;
    EXPECT_TRUE(rig.agree(engine.call(rig.action(), request), rig.expected(history)))
        << "after " << history.items.size() << " events";
    return totals().reused_tokens - before;
  }
  int64_t check(const std::string& user, const History& history) {
    return check(rig.request(user), history);
  }
  int64_t check(const History& history) { return check(rig.request(history), history); }

  void check_batch(const std::vector<History>& histories) {
    std::vector<Asking> requests;
    requests.reserve(histories.size());
    for (const History& history : histories)
      requests.emplace_back(rig.action(), rig.request(history));
    const std::vector<serve::Outcome> outcomes = together(engine, requests);
    for (size_t index = 0; index < histories.size(); ++index) {
      EXPECT_TRUE(rig.agree(outcomes[index].answer, rig.expected(histories[index]))) << index;
    }
  }

  // How many tokens of a history of `events` outlast an append within the window.
  int lasting_tokens(int events) const {
    const model::ModelConfig& config = rig.config();
    if (config.time_encoding || config.contexts_read_history()) return 0;
    const bool loses_last = config.time_bias == model::TimeBias::kNextEvent;
    return config.layout().cached_tokens(events -
                                         std::max(loses_last ? 1 : 0, config.long_history.suffix));
  }

  Totals totals() const { return engine.status().totals; }

  Rig rig;
  serve::Engine engine;
};

using Cache = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Cache, kEachKernel, path_name);

TEST_P(Cache, GivesEvaluationsScoresWholeInPiecesAndAfterOffloadOrEviction) {
  for (const std::string& recipe : serving_recipes()) {
    SCOPED_TRACE(recipe);
    const model::ModelConfig config = serving_recipe(recipe);
    const int pages = ceil_div(config.max_tokens(), 32);
    Served served(device(), config, {.pages = pages, .host_pages = 2 * pages});
    const Rig& rig = served.rig;
    const History history = rig.history(1, 75);
    const History start = part_of(history, 0, 66);

    served.add("new", part_of(history, 0, 1));
    EXPECT_EQ(served.check("new", part_of(history, 0, 1)), 0);
    served.add("new", part_of(history, 1, 40));
    EXPECT_EQ(served.check("new", part_of(history, 0, 40)), served.lasting_tokens(1));
    served.add("new", part_of(history, 40, 66));
    EXPECT_EQ(served.check("new", start), served.lasting_tokens(40));

    EXPECT_EQ(served.check("user4", rig.logged(4)), 0);
    EXPECT_EQ(served.check("new", start), rig.tokens(66));
    EXPECT_EQ(served.totals().restored, 1);

    for (const int seed : {2, 3, 4}) served.check(rig.history(seed, 68));
    EXPECT_GT(served.totals().dropped, 0);
    EXPECT_EQ(served.check("new", start), 0);

    served.add("new", part_of(history, 66, 75));  // past the window
    EXPECT_EQ(served.check("new", history), 0);
    EXPECT_EQ(served.check("new", history), rig.tokens(75));
  }
}

TEST_P(Cache, HoldsLengthsAroundAPageBoundary) {
  for (const char* recipe : {"own_event", "unbiased", "bare"}) {
    for (const int page_size : {32, 64}) {
      SCOPED_TRACE(recipe + std::to_string(page_size));
      Served served(device(), serving_recipe(recipe), {.page_size = page_size});
      const History history = served.rig.history(5, 65);
      int known = 0;
      for (const int length : {31, 32, 33, 63, 64, 65}) {
        served.add("new", part_of(history, known, length));
        EXPECT_EQ(served.check("new", part_of(history, 0, length)), std::exchange(known, length));
        EXPECT_EQ(served.engine.status().pages.device_pages_used, ceil_div(length, page_size));
      }
    }
  }
}

TEST_P(Cache, OutlastsAppendsToAFullWindowForAStride) {
  model::ModelConfig config = serving_recipe("own_event");
  config.history_stride = 8;
  Served served(device(), config);
  const int room = config.history_room();
  const History history = served.rig.history(5, room + 10);
  served.add("new", part_of(history, 0, room));
  served.check("new", part_of(history, 0, room));
  for (int beyond = 1; beyond <= 10; ++beyond) {
    const int length = room + beyond;
    const int first = beyond <= 8 ? 8 : 16;
    served.add("new", part_of(history, length - 1, length));
    const bool has_moved = beyond == 1 || beyond == 9;
    EXPECT_EQ(served.check("new", part_of(history, first, length)),
              has_moved ? 0 : length - 1 - first);
  }
}

TEST_P(Cache, RecallsARecentUserUntilTheHistoryChanges) {
  Served served(device(), serving_recipe("own_event"), {.recent_users = 4});
  History history = served.rig.history(6, 60);
  served.add("new", part_of(history, 0, 59));
  for (int repeat = 0; repeat < 3; ++repeat) served.check("new", part_of(history, 0, 59));
  EXPECT_EQ(served.totals().recalled, 2);
  served.add("new", part_of(history, 59, 60));
  EXPECT_EQ(served.check("new", history), 59);
  served.check(history);
  ++history.times.back();
  served.check(history);
  EXPECT_EQ(served.totals().recalled, 2);
  EXPECT_EQ(served.totals().passes, 4);
}

// The ring goes round several times, with old and new users in each batch.
TEST_P(Cache, NeverRecallsAVectorThatWasWrittenOver) {
  Served served(device(), serving_recipe("unbiased"), {.recent_users = 1});
  for (int round = 0; round < 40; ++round) {
    std::vector<History> histories;
    histories.reserve(16);
    for (int index = 0; index < 16; ++index) {
      histories.push_back(served.rig.history(RandomKey(round).below(index, 120), 4));
    }
    served.check_batch(histories);
  }
  EXPECT_GT(served.totals().recalled, 100);
  EXPECT_GT(served.totals().queries, 300);
}

TEST_P(Cache, ReusesOnlyWhatComesBeforeAnEdit) {
  Served served(device(), serving_recipe("own_event"));
  History history = served.rig.history(6, 60);
  EXPECT_EQ(served.check(history), 0);
  history.items[50] = history.items[50] == "item1" ? "item2" : "item1";
  EXPECT_EQ(served.check(history), 50);
  for (size_t event = 40; event < 60; ++event) history.times[event] += 100'000;
  EXPECT_EQ(served.check(history), 40);
  EXPECT_EQ(served.check(part_of(history, 0, 35)), 35);

  // An event that comes late goes where its time puts it.
  served.add("new", part_of(history, 0, 39));
  served.add("new", part_of(history, 40, 60));
  served.engine.call(Action::kRecommend, served.rig.request("new"));
  served.add("new", part_of(history, 39, 40));
  EXPECT_EQ(served.check("new", history), 39);
}

TEST_P(Cache, RecomputesFromAnEditedActionAndAllAfterAnEditedContext) {
  for (const char* recipe : {"action tokens", "summed actions, next event", "summed ranking"}) {
    SCOPED_TRACE(recipe);
    Served served(device(), serving_recipe(recipe));
    History history = served.rig.history(6, 60);
    served.add("new", history);
    EXPECT_EQ(served.check("new", history), 0);
    EXPECT_EQ(served.check(history), 0);
    history.actions[50] = history.actions[50] == "action1" ? "action2" : "action1";
    EXPECT_EQ(served.check(history), served.rig.tokens(50));

    history = served.rig.history(6, 60);
    for (int user = 0; history.contexts == served.rig.history(6, 0).contexts; ++user) {
      history.contexts = served.rig.logged(user).contexts;
    }
    served.add("new", {.contexts = history.contexts});
    EXPECT_EQ(served.check("new", history), 0);
  }
}

TEST_P(Cache, RecomputesWhereTimesSaturate) {
  Served served(device(), serving_recipe("own_event"));
  History history = served.rig.history(7, 41);
  history.times.back() += int64_t{3} << 31;
  served.check(part_of(history, 0, 40));
  EXPECT_EQ(served.check(history), 0);
  EXPECT_EQ(served.check(part_of(history, 0, 40)), 0);
}

TEST_P(Cache, IsNotReusedByNewWeights) {
  const Rig first(device(), serving_recipe("own_event"));
  const Rig second(device(), serving_recipe("own_event"), 0.5F);
  const Rig other(device(), serving_recipe("causal"));
  const Rig* current = &first;
  serve::Engine engine(
      device(),
      {[&](const Device& own) { return current->source().load(own); }, first.source().version},
      first.options());
  EXPECT_FALSE(first.agree(first.expected(first.logged(2)), second.expected(second.logged(2))));
  for (const Rig* rig : {&first, &second, &other}) {
    current = rig;
    engine.reload();
    EXPECT_TRUE(rig->agree(engine.call(rig->action(), rig->request("user2")),
                           rig->expected(rig->logged(2))));
    EXPECT_EQ(engine.status().totals.reused_tokens, 0);
  }
}

TEST_P(Cache, TakesNoCandidatesAndScoresEachAlone) {
  for (const char* recipe : {"causal", "candidates", "classes", "own_event", "dense ranking",
                             "timed ranking", "timed candidates", "summed ranking"}) {
    SCOPED_TRACE(recipe);
    Served served(device(), serving_recipe(recipe));
    const auto rank = [&](const std::vector<std::string>& candidates) {
      return served.engine.call(Action::kRank, {.user = "user2", .candidates = candidates});
    };
    std::vector<std::string> all(300);
    for (size_t index = 0; index < all.size(); ++index)
      all[index] = "item" + std::to_string(index % 45);
    const Answer whole = rank(all);
    const size_t width = whole.scores.size() / all.size();
    const auto scores_of = [&](const Answer& answer, size_t index) {
      return std::vector(&answer.scores[index * width], answer.scores.data() + (index + 1) * width);
    };
    const Answer reversed = rank({all.rbegin(), all.rend()});
    for (const size_t index : {0, 1, 131, 299}) {
      const std::vector<float> alone = rank({all[index]}).scores;
      EXPECT_LE(max_difference(scores_of(whole, index), alone), served.rig.tolerance());
      EXPECT_LE(max_difference(scores_of(reversed, 299 - index), alone), served.rig.tolerance());
    }
    EXPECT_EQ(served.totals().stored_tokens, served.rig.tokens(41));
    EXPECT_EQ(served.engine.status().pages.device_pages_used, ceil_div(served.rig.tokens(41), 32));
  }
}

TEST_P(Cache, AnswersThreeInAPassForFour) {
  for (const char* recipe : {"own_event", "unbiased", "causal", "candidates", "action tokens",
                             "summed tables, next event", "timed ranking"}) {
    SCOPED_TRACE(recipe);
    Served served(device(), serving_recipe(recipe));
    const Rig& rig = served.rig;
    served.check_batch(
        {rig.history(1, 70), rig.history(2, 70), rig.history(3, 70), rig.history(4, 9)});
    served.check_batch({rig.history(5, 3), rig.history(2, 70), rig.history(6, 50)});
    EXPECT_EQ(served.totals().passes, 2);
  }
}

TEST_P(Cache, SharesOrSeparatesOneOwnersHistoriesInAPass) {
  for (const char* recipe :
       {"own_event", "causal", "candidates", "summed actions", "biased tables", "timed ranking"}) {
    SCOPED_TRACE(recipe);
    Served served(device(), serving_recipe(recipe));
    const Rig& rig = served.rig;
    served.check_batch(
        {rig.history(1, 50), rig.history(1, 50), rig.history(1, 60), rig.history(1, 40)});
    EXPECT_EQ(served.totals().passes, 1);
    EXPECT_EQ(served.totals().reused_tokens, rig.tokens(50) + served.lasting_tokens(40));
    EXPECT_EQ(served.engine.status().pages.device_pages_used, ceil_div(rig.tokens(50), 32));
  }
}

TEST_P(Cache, TakesABatchLargerThanItselfInSeveralPasses) {
  Served served(device(), serving_recipe("unbiased"), {.pages = 7, .host_pages = 6});
  std::vector<History> histories(5);
  for (size_t index = 0; index < histories.size(); ++index)
    histories[index] = served.rig.history(index, 70);
  served.check_batch(histories);
  EXPECT_EQ(served.totals().passes, 3);
  std::ranges::reverse(histories);
  served.check_batch(histories);
  EXPECT_GT(served.totals().restored, 0);
}

// On a GPU these are long enough for attention to split them, and wide enough for cuBLAS.
TEST_P(Cache, ServesLongHistoriesOfWideHeads) {
  for (const auto precision : {model::Precision::kBfloat16, model::Precision::kFloat16}) {
    model::ModelConfig config = serving_recipe("causal");
    config.max_history = device().is_cuda() ? 1100 : 150;
    config.divisor = config.max_history;
    config.head_dim = 256;
    config.precision = precision;
    Served served(device(), config, {.pages = 200});
    const History history = served.rig.history(8, config.max_history);
    served.check(part_of(history, 0, config.max_history - 64));
    EXPECT_EQ(served.check(history), served.rig.tokens(config.max_history - 64));
    served.check_batch({history, served.rig.history(9, 5)});
    if (!device().is_cuda()) break;
  }
}

TEST_P(Cache, RefusesAPageSizeOrAMemoryThatItCannotUse) {
  const Rig rig(device(), serving_recipe("own_event"));
  const auto expect_refusal = [&](const EngineOptions& options, const char* message) {
    EXPECT_THAT([&] { serve::Engine(device(), rig.source(), options); },
                ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(message)));
  };
  expect_refusal({.page_size = 48}, "page size must be a multiple of 32 up to 1024, got 48");
  expect_refusal({.page_size = 0}, "page size");
  expect_refusal(rig.options({.pages = 2}),
                 "cannot hold this model's longest history, of 70 tokens");
  expect_refusal({.max_batch = 0}, "the largest batch must be from 1");
}

// Random appends, late events, erasures and queries, in batches, through a cache of a few
// histories.
TEST_P(Cache, AgreesWithNoCacheThroughRandomChanges) {
  constexpr int kUsers = 4;
  for (const char* recipe :
       {"next_event", "retrieval", "causal", "classes", "action tokens, next event",
        "summed actions", "biased tables", "dense ranking", "timed ranking", "summed ranking",
        "prefix", "suffix", "late layers", "late layer and window"}) {
    SCOPED_TRACE(recipe);
    const model::ModelConfig config = serving_recipe(recipe);
    const int pages = ceil_div(config.max_tokens(), 32);
    Served served(device(), config, {.pages = pages + 1, .host_pages = pages});
    const Rig& rig = served.rig;
    std::array<History, kUsers> histories;
    uint64_t draws = 0;
    const auto below = [&](size_t bound) {
      return static_cast<int>(RandomKey(11).below(++draws, bound));
    };

    for (int round = 0; round < 12; ++round) {
      std::vector<Asking> requests;
      std::vector<std::pair<int, bool>> asked;  // a user, and whether by their history
      for (int step = 1 + below(14); step > 0; --step) {
        const int user = below(kUsers);
        const std::string name = std::to_string(user);
        History& history = histories[user];
        const int choice = history.items.empty() ? 0 : below(10);
        if (choice < 4) {
          History events = rig.history(draws, choice == 3 ? 1 : 1 + below(45));
          const size_t size = history.items.size();
          // Times differ, so a late event has one place.
          size_t place = choice == 3 && config.reads_times() ? below(size) : size;
          for (size_t event = 0; event < events.times.size(); ++event) {
            events.times[event] = place < size ? history.times[place] - 1
                                               : (size > 0 ? history.times.back() : 0) +
                                                     977 * (event + 1) * (event + 1);
          }
          if (place < size)
            place =
                std::ranges::upper_bound(history.times, events.times[0]) - history.times.begin();
          const auto insert = [&](auto& to, const auto& from) {
            if (!from.empty()) to.insert(to.begin() + place, from.begin(), from.end());
          };
          insert(history.items, events.items);
          insert(history.times, events.times);
          insert(history.actions, events.actions);
          if (size == 0) history.contexts = events.contexts;
          events.contexts = history.contexts;
          served.add(name, events);
        } else if (choice == 4 && below(2) == 0) {
          history = {};
          served.engine.call(Action::kEraseUser, {.user = name});
        } else {
          asked.emplace_back(user, choice == 5);
        }
      }
      std::erase_if(asked, [&](auto one) { return histories[one.first].items.empty(); });
      requests.reserve(asked.size());
      for (const auto& [user, by_history] : asked) {
        requests.emplace_back(rig.action(), by_history ? rig.request(histories[user])
                                                       : rig.request(std::to_string(user)));
      }
      const std::vector<serve::Outcome> outcomes = together(served.engine, requests);
      for (size_t index = 0; index < asked.size(); ++index) {
        ASSERT_FALSE(outcomes[index].error);
        ASSERT_TRUE(rig.agree(outcomes[index].answer, rig.expected(histories[asked[index].first])))
            << "round " << round;
      }
    }
    const Totals totals = served.totals();
    EXPECT_GT(std::min({totals.reused_tokens, totals.offloaded, totals.restored, totals.dropped}),
              0);
  }
}

}  // namespace
}  // namespace hastu::test
