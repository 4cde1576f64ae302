// mask.h against the plain predicate, on random masks.
#include "attention/mask.h"

#include <gtest/gtest.h>

#include <vector>

#include "attention/gpu/key_intervals.h"
#include "attention/oracle.h"
#include "core/random.h"

namespace hastu::test {
namespace {

using attention::Interval;
using attention::Reach;
using attention::SequenceMask;
using attention::TileKind;
using attention::TileWalk;

constexpr int kSeeds = 3000;
constexpr int kMaxKeys = 24;
constexpr int kTile = 4;

struct RandomMask {
  explicit RandomMask(int seed) : RandomMask(RandomKey(seed)) {}
  explicit RandomMask(RandomKey key) {
    auto up_to = [&, draw = 0](int limit) mutable {
      return static_cast<int>(key.below(draw++, limit + 1));
    };
    const int keys = up_to(kMaxKeys);
    queries = up_to(1) == 0 ? keys : up_to(keys);
    plain = {.window_left = -1, .window_right = 0, .keys = keys, .target_group_size = 1 + up_to(5)};
    if (up_to(3) == 0) {
      plain.window_left = up_to(3) == 0 ? -1 : up_to(keys + 1);
      plain.window_right = up_to(3) == 0 ? -1 : up_to(keys + 1);
    } else {
      plain.contexts = up_to(2) == 0 ? 0 : up_to(keys);
      plain.targets = up_to(2) == 0 ? 0 : up_to(keys);
      if (up_to(1) == 0) {
        plain.window_left = up_to(keys / 2);
        plain.global_keys = up_to(2) == 0 ? -1 : up_to(keys / 2);
        plain.global_queries = plain.global_keys >= 0 && up_to(1) == 0 ? -1 : up_to(keys + 1);
      }
    }
    if (plain.contexts == 0 && plain.targets == 0 && up_to(3) == 0) {
      step = 2;
      queries /= 2;
    }
  }

  SequenceMask mask() const {
    return {{plain.window_left, plain.window_right, plain.target_group_size, plain.global_keys,
             plain.global_queries, step},
            queries,
            plain.keys,
            plain.contexts,
            plain.targets};
  }

  bool sees(int query, int key) const {
    return query < queries && key < plain.keys &&
           plain.sees(plain.keys - step * (queries - query), key);
  }

  int queries;
  int step = 1;
  PlainMask plain;
};

// Checks the reach of each block among `rows`, where sees(row, column) is the truth.
template <class ReachOf, class Sees>
void expect_exact_reach(int rows, ReachOf reach_of, Sees sees) {
  for (const int height : {1, 3, 8, 32}) {
    for (int top = 0; top < rows + height; top += height) {
      const Reach reach = reach_of(Interval{top, top + height});
      const int real_rows = std::max(std::min(height, rows - top), 0);
      std::vector<int> touched;
      for (int left = 0; left < kMaxKeys + kTile; left += kTile) {
        int seen = 0;
        for (int row = top; row < top + real_rows; ++row) {
          for (int column = left; column < left + kTile; ++column) seen += sees(row, column);
        }
        const TileKind kind = reach.classify({left, left + kTile});
        ASSERT_EQ(kind == TileKind::kSkipped, seen == 0)
            << "rows from " << top << ", tile " << left;
        ASSERT_TRUE(kind != TileKind::kFull || seen == real_rows * kTile)
            << "rows from " << top << ", tile " << left;
        if (seen > 0) touched.push_back(left);
      }
      const TileWalk<kTile> walk(reach.some);
      std::vector<int> walked(walk.count());
      for (int step = 0; step < walk.count(); ++step) walked[step] = walk[step].begin;
      ASSERT_EQ(walked, touched) << height << " rows from " << top;

      walked.clear();
      for (int part = 0; part < height; ++part) {
        const TileWalk<kTile> cut = walk.cut_to(walk.steps_of_split(part, height));
        for (int step = 0; step < cut.count(); ++step) walked.push_back(cut[step].begin);
      }
      ASSERT_EQ(walked, touched) << "in " << height << " parts";
    }
  }
}

// A block walks its tiles, and each smaller block within it takes part in some of the steps, of
// which some need no mask.
template <class ReachOf, class Sees>
void expect_exact_steps(int rows, ReachOf reach_of, Sees sees) {
  for (const auto& [height, part_height] : {std::pair{8, 4}, {12, 4}, {6, 1}, {32, 8}}) {
    for (int top = 0; top < rows + height; top += part_height) {
      const int block_top = top / height * height;
      const TileWalk<kTile> walk(reach_of(Interval{block_top, block_top + height}).some);
      std::vector<int> touching;
      for (int step = 0; step < walk.count(); ++step) {
        for (int pair = 0; pair < part_height * kTile; ++pair) {
          if (sees(top + pair / kTile, walk[step].begin + pair % kTile)) touching.push_back(step);
        }
      }
      const Reach reach = reach_of(Interval{top, top + part_height});
      for (int step = 0; step < walk.count(); ++step) {
        ASSERT_EQ(walk.steps_of(reach).unmasked.contains(step),
                  reach.classify(walk[step]) == TileKind::kFull)
            << part_height << " rows from " << top << ", step " << step;
      }
      const Interval steps = walk.steps_of(reach).seen;
      ASSERT_EQ(steps.empty(), touching.empty()) << part_height << " rows from " << top;
      if (touching.empty()) continue;
      ASSERT_EQ(std::pair(steps.begin, steps.end), std::pair(touching.front(), touching.back() + 1))
          << part_height << " rows from " << top << " in a block of " << height;
    }
  }
}

TEST(Mask, RowsAndColumnsFollowThePredicate) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomMask random(seed);
    const SequenceMask mask = random.mask();
    for (int query = 0; query < kMaxKeys + 2; ++query) {
      for (int key = 0; key < kMaxKeys + 2; ++key) {
        ASSERT_EQ(mask.keys_of(query).contains(key), random.sees(query, key))
            << "seed " << seed << ", query " << query << ", key " << key;
        ASSERT_EQ(mask.queries_of(key).contains(query), random.sees(query, key))
            << "seed " << seed << ", query " << query << ", key " << key;
      }
    }
  }
}

TEST(Mask, ABlockOfQueriesWalksExactlyTheTilesThatItSees) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomMask random(seed);
    ASSERT_NO_FATAL_FAILURE(expect_exact_reach(
        random.queries, [&](Interval block) { return random.mask().reach_of_queries(block); },
        [&](int query, int key) { return random.sees(query, key); }))
        << "seed " << seed;
  }
}

TEST(Mask, ABlockOfKeysWalksExactlyTheTilesThatSeeIt) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomMask random(seed);
    ASSERT_NO_FATAL_FAILURE(expect_exact_reach(
        random.plain.keys, [&](Interval block) { return random.mask().reach_of_keys(block); },
        [&](int key, int query) { return random.sees(query, key); }))
        << "seed " << seed;
  }
}

TEST(Mask, APartOfABlockTakesTheStepsFromTheFirstToTheLastThatItSees) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomMask random(seed);
    ASSERT_NO_FATAL_FAILURE(expect_exact_steps(
        random.queries, [&](Interval block) { return random.mask().reach_of_queries(block); },
        [&](int query, int key) { return random.sees(query, key); }))
        << "queries, seed " << seed;
    ASSERT_NO_FATAL_FAILURE(expect_exact_steps(
        random.plain.keys, [&](Interval block) { return random.mask().reach_of_keys(block); },
        [&](int key, int query) { return random.sees(query, key); }))
        << "keys, seed " << seed;
  }
}

TEST(Mask, TilesBelowTheCausalDiagonalAreFull) {
  const SequenceMask mask({}, 256, 256, 0, 0);
  EXPECT_EQ(mask.reach_of_queries({128, 192}).classify({64, 128}), TileKind::kFull);
  EXPECT_EQ(mask.reach_of_keys({64, 128}).classify({128, 192}), TileKind::kFull);
}

TEST(Mask, TilesWellWithinASemiLocalWindowAreFull) {
  const SequenceMask mask({.window_left = 256, .global_keys = 64}, 2048, 2048, 0, 0);
  EXPECT_EQ(mask.reach_of_queries({1024, 1088}).classify({896, 960}), TileKind::kFull);
  EXPECT_EQ(mask.reach_of_keys({0, 64}).classify({1024, 1088}), TileKind::kFull);
}

// The cover of a few intervals is their union. That of more holds them all.
TEST(IntervalCover, ClosesGapsOnlyWhenItHasTo) {
  constexpr int kColumns = 60;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomKey key(seed);
    attention::gpu::IntervalCover cover;
    std::vector<bool> seen(2 * kColumns);
    const int count = seed % 8;
    for (int index = 0; index < count; ++index) {
      const auto begin = static_cast<int>(key.below(2 * index, kColumns));
      const int end = begin + static_cast<int>(key.below(2 * index + 1, 12)) - 1;
      cover.add({begin, end});
      for (int column = begin; column < end; ++column) seen[column] = true;
    }
    const attention::Intervals found = cover.intervals();
    for (int column = 0; column < std::ssize(seen); ++column) {
      ASSERT_TRUE(found.contains(column) == seen[column] || (count > 3 && !seen[column]))
          << "seed " << seed << ", column " << column;
    }
    ASSERT_TRUE(found.second.empty() || found.first.end < found.second.begin) << "seed " << seed;
    ASSERT_TRUE(found.third.empty() || found.second.end < found.third.begin) << "seed " << seed;
  }

  attention::gpu::IntervalCover cover;
  for (const int begin : {90, 0, 42, 30}) cover.add({begin, begin + 10});
  EXPECT_EQ(std::pair(cover.intervals().second.begin, cover.intervals().second.end),
            std::pair(30, 52));
}

}  // namespace
}  // namespace hastu::test
