#include "infer/cache/page_cache.h"

#include <gtest/gtest.h>

#include <array>

#include "core/random.h"

namespace hastu::serve {
namespace {

constexpr int kPageSize = 4;

Sequence sequence_of(const std::string& owner, int length, int64_t first_key = 0) {
  Sequence sequence{owner, std::vector<Token>(length)};
  for (Token& token : sequence.tokens) token.key = first_key++;
  return sequence;
}

// Pages that hold each token's key in place of its keys and values.
struct Simulation {
  using Memory = std::vector<std::array<int64_t, kPageSize>>;

  Simulation(int pages, int host_pages)
      : device(pages),
        host(host_pages),
        cache(kPageSize, pages, host_pages, [this](Move move, PageIds from, PageIds to) {
          for (size_t index = 0; index < from.size(); ++index) {
            if (move == Move::kToHost) host.at(to[index]) = device.at(from[index]);
            if (move == Move::kToDevice) device.at(to[index]) = host.at(from[index]);
          }
        }) {}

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
        const std::vector<Token>& tokens = sequences[index].tokens;
        for (size_t token = storing ? reused[index] : 0; token < tokens.size(); ++token) {
          int64_t& slot = device.at(pages[index][token / kPageSize])[token % kPageSize];
          if (storing) slot = tokens[token].key;
          EXPECT_EQ(slot, tokens[token].key);
        }
      }
    }
    cache.release();
    return reused;
  }

  Memory device, host;
  PageCache cache;
};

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

TEST(PageCache, NeverLosesAPageOrMixesUpTokens) {
  Simulation simulation(9, 7);
  const RandomKey key(3);
  for (int draw = 0; draw < 20'000;) {
    std::vector<Sequence> sequences(1 + key.below(++draw, 5));
    for (Sequence& sequence : sequences) {
      const int64_t owner = key.below(++draw, 8);
      sequence = sequence_of(std::to_string(owner), key.below(++draw, 20), 100 * owner);
      if (const size_t edit = key.below(++draw, 60); edit < sequence.tokens.size()) {
        sequence.tokens[edit].key = -draw;
      }
    }
    simulation.pass(sequences);
  }
  EXPECT_GT(simulation.cache.take_totals().restored, 100);
  for (int owner = 0; owner < 8; ++owner) simulation.cache.erase(std::to_string(owner));
  EXPECT_EQ(simulation.cache.page_use().device_pages_used, 0);
  EXPECT_EQ(simulation.cache.page_use().host_pages_used, 0);
}

}  // namespace
}  // namespace hastu::serve
