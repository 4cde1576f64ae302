#include "infer/cache/page_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>

#include "core/random.h"

namespace hastu::infer {
namespace {

constexpr int kPageSize = 4;

// Of events that are one token each.
Sequence sequence_of(const std::string& owner, int length, int32_t first_item = 0) {
  std::vector<int32_t> items(length);
  std::iota(items.begin(), items.end(), first_item);
  return {.owner = owner, .history = {.values = {items}}};
}

// Pages that hold each token's item in place of its keys and values.
struct Simulation {
  using Memory = std::vector<std::array<int32_t, kPageSize>>;

  Simulation(int pages, int host_pages, PageCache::MayUse may_use = {})
      : device(pages),
        host(host_pages),
        cache(
            {}, kPageSize, pages, host_pages,
            [this](Move move, PageIds from, PageIds to) {
              for (size_t index = 0; index < from.size(); ++index) {
                if (move == Move::kToHost) host.at(to[index]) = device.at(from[index]);
                if (move == Move::kToDevice) device.at(to[index]) = host.at(from[index]);
              }
            },
            std::move(may_use)) {}

  // Returns what each of the sequences that fitted reused.
  std::vector<int> pass(const std::vector<Sequence>& sequences) {
    std::vector<int> reused;
    for (const Sequence& sequence : sequences) {
      const std::optional<int> count = cache.claim(sequence, 1000);
      if (!count) break;
      reused.push_back(*count);
    }
    const std::vector<PageIds> pages = cache.place();
    for (const bool storing : {true, false}) {
      for (size_t index = 0; index < reused.size(); ++index) {
        const std::vector<int32_t>& items = sequences[index].history.values[0];
        for (size_t token = storing ? reused[index] : 0; token < items.size(); ++token) {
          int32_t& slot = device.at(pages[index][token / kPageSize])[token % kPageSize];
          if (storing) slot = items[token];
          EXPECT_EQ(slot, items[token]);
        }
      }
    }
    cache.release();
    return reused;
  }

  Memory device, host;
  PageCache cache;
};

TEST(PageCache, EvictsWhileItMayNotGrowButAlwaysHoldsAPass) {
  int allowed = 2;
  Simulation simulation(100, 0, [&](int pages) { return pages <= allowed; });
  const auto used_after = [&](const std::string& owner, int pages) {
    simulation.pass({sequence_of(owner, pages * kPageSize)});
    return simulation.cache.page_use().device_pages_used;
  };
  EXPECT_EQ(used_after("a", 1), 1);
  EXPECT_EQ(used_after("b", 1), 2);
  EXPECT_EQ(used_after("c", 1), 2);
  EXPECT_EQ(used_after("d", 5), 5);
  allowed = 7;
  EXPECT_EQ(used_after("e", 2), 7);
}

TEST(PageCache, EvictsTheLeastRecentlyUsedButNobodyOfThePass) {
  Simulation simulation(3, 0);
  const Sequence a = sequence_of("a", 4, 100), b = sequence_of("b", 4, 200);
  const Sequence c = sequence_of("c", 4, 300), d = sequence_of("d", 4, 400);
  simulation.pass({a, b, c});
  EXPECT_EQ(simulation.pass({d, a}), (std::vector{0, 4}));  // a was the oldest
  EXPECT_EQ(simulation.pass({c, b}), (std::vector{4, 0}));
  EXPECT_EQ(simulation.pass({a, b, c, d}), (std::vector{4, 4, 4}));
}

TEST(PageCache, ChangesNothingForAClaimThatDoesNotFit) {
  Simulation simulation(3, 0);
  simulation.pass({sequence_of("a", 8)});
  EXPECT_FALSE(simulation.cache.claim(sequence_of("a", 13), 1000));
  EXPECT_FALSE(simulation.cache.claim(sequence_of("a", 12), 3));
  EXPECT_EQ(simulation.pass({sequence_of("a", 12)}), std::vector{8});
}

// The columns are the items, the actions and a context.
TEST(PageCache, ReusesWholeEventsAndTheContextsOnlyWithOne) {
  PageCache cache({.contexts = 1, .tokens_per_event = 2}, kPageSize, 2, 0, {});
  const auto reused_tokens = [&](const std::vector<int32_t>& actions, int32_t context) {
    EXPECT_TRUE(cache.claim({"a", {.values = {{7, 8, 9}, actions, {context}}}}, 1000));
    cache.place();
    cache.release();
    return cache.take_totals().reused_tokens;
  };
  EXPECT_EQ(reused_tokens({0, 0, 0}, 5), 0);
  EXPECT_EQ(reused_tokens({0, 0, 0}, 5), 7);
  EXPECT_EQ(reused_tokens({0, 0, 1}, 5), 5);
  EXPECT_EQ(reused_tokens({1, 0, 1}, 5), 0);
  EXPECT_EQ(reused_tokens({1, 0, 1}, 6), 0);
}

TEST(PageCache, NeverLosesAPageOrMixesUpTokens) {
  Simulation simulation(9, 7);
  const RandomKey key(3);
  for (int draw = 0; draw < 20'000;) {
    std::vector<Sequence> sequences(1 + key.below(++draw, 5));
    for (Sequence& sequence : sequences) {
      const auto owner = static_cast<int32_t>(key.below(++draw, 8));
      sequence = sequence_of(std::to_string(owner), key.below(++draw, 20), 100 * owner);
      std::vector<int32_t>& items = sequence.history.values[0];
      if (const size_t edit = key.below(++draw, 60); edit < items.size()) items[edit] = -draw;
    }
    simulation.pass(sequences);
  }
  EXPECT_GT(simulation.cache.take_totals().restored, 100);
  for (int owner = 0; owner < 8; ++owner) simulation.cache.erase(std::to_string(owner));
  EXPECT_EQ(simulation.cache.page_use().device_pages_used, 0);
  EXPECT_EQ(simulation.cache.page_use().host_pages_used, 0);
}

}  // namespace
}  // namespace hastu::infer
