// Every path against the oracle, over lengths, head dimensions, masks and biases.
#include <algorithm>
#include <climits>

#include "attention/against_oracle.h"
#include "attention/gpu/schedule.h"

namespace hastu::test {
namespace {

using Attention = AgainstOracle;
INSTANTIATE_TEST_SUITE_P(, Attention, kEachTiling, path_name);

TEST_P(Attention, OneTile) {
  check_every_width({.key_lengths = {64}, .heads = 1, .window_right = -1});
}

TEST_P(Attention, CausalAroundTileEdges) {
  check_each_width({.key_lengths = kEdges});
}

TEST_P(Attention, ManyKeysInOneSequence) {
  check_each_width({.key_lengths = {1100, 5, 703, 1024}});
}

TEST_P(Attention, OtherHeadDimensions) {
  for (const int head_dim : {8, 24, 40, 56, 72, 96, 120}) {
    check({.key_lengths = kFewEdges, .heads = 3, .head_dim = head_dim});
  }
}

// On sm90 these have kernels of their own, and many work tiles pass through each block's pipelines.
TEST_P(Attention, HeadDimensionsBetweenPowersOfTwoOnManyTiles) {
  for (const int head_dim : {96, 160, 192}) {
    check({.key_lengths = {700, 5}, .heads = 1, .head_dim = head_dim, .fp16 = true});
    check({.key_lengths = random_lengths(150, 0, 80), .heads = 1, .head_dim = head_dim});
    check({.key_lengths = {400, 70},
           .heads = 1,
           .head_dim = head_dim,
           .window_right = -1,
           .interval_bounds = 3});
  }
}

TEST_P(Attention, NoMask) {
  check_each_width({.key_lengths = kEdges, .heads = 1, .window_right = -1});
}

TEST_P(Attention, Windows) {
  for (const auto& [left, right] :
       {std::pair{0, 0}, {9, 0}, {17, 5}, {0, -1}, {64, 64}, {-1, 70}, {INT_MAX, INT_MAX}}) {
    check({.key_lengths = kFewEdges, .heads = 1, .window_left = left, .window_right = right});
  }
  check_each_width({.key_lengths = {900, 130}, .heads = 1, .window_left = 260, .window_right = 3});
}

TEST_P(Attention, SemiLocalMasks) {
  const std::vector<int> lengths{900, 130, 0, 1, 64};
  for (const auto& [keys, queries] : {std::pair{130, -1}, {-1, 200}, {0, 0}, {3, 70}}) {
    BatchSpec spec{.key_lengths = lengths,
                   .heads = 1,
                   .window_left = 100,
                   .global_keys = keys,
                   .global_queries = queries};
    check(spec);
    spec.contexts = {3, 70, 0, 1, 0};
    spec.targets = {150, 1, 0, 0, 64};
    spec.target_group_size = 3;
    keys == 3 ? check_every_width(spec) : check(spec);
  }
  // The global keys end within a tile of keys, and windows hold whole tiles of queries.
  check_each_width({.key_lengths = {600}, .heads = 1, .window_left = 230, .global_keys = 3});
  check({.key_lengths = lengths,
         .query_lengths = {300, 2, 0, 1, 0},
         .window_left = 40,
         .global_keys = 9,
         .targets = {20, 1, 0, 0, 0},
         .position_reach = 300,
         .time_buckets = 129});
}

TEST_P(Attention, QueriesAtEverySecondKey) {
  BatchSpec spec{.key_lengths = {700, 131, 0, 2, 1, 64},
                 .query_lengths = {350, 64, 0, 1, 0, 9},
                 .heads = 1,
                 .query_step = 2};
  check_every_width(spec);
  spec.window_left = 90;
  spec.global_keys = 20;
  spec.global_queries = 33;
  check_every_width(spec);
}

TEST_P(Attention, FewerKeyHeadsThanHeads) {
  check_every_width({.key_lengths = {65, 200, 0, 1}, .heads = 4, .key_heads = 2, .spare_rows = 3});
  check({.key_lengths = {600}, .heads = 3, .key_heads = 1, .head_dim = 24, .fp16 = true});
  check({.key_lengths = kFewEdges,
         .heads = 6,
         .key_heads = 2,
         .head_dim = 32,
         .time_buckets = 129,
         .dense_bias = {.planes = 1}});
}

TEST_P(Attention, Contexts) {
  check_each_width({.key_lengths = {65, 257, 0, 1, 128, 191, 63, 700},
                    .heads = 1,
                    .contexts = {1, 130, 0, 1, 64, 0, 63, 3}});
}

TEST_P(Attention, Targets) {
  for (const int group : {1, 3, 100}) {
    check({.key_lengths = kEdges,
           .heads = 1,
           .targets = random_up_to(kEdges, group),
           .target_group_size = group});
  }
}

TEST_P(Attention, ContextsAndTargets) {
  for (const int group : {1, 7}) {
    check_each_width({.key_lengths = {65, 257, 0, 1, 128, 191, 63, 800},
                      .heads = 1,
                      .contexts = {1, 70, 3, 0, 64, 3, 60, 3},
                      .targets = {20, 129, 2, 1, 64, 0, 10, 512},
                      .target_group_size = group});
  }
}

TEST_P(Attention, EveryTokenATarget) {
  check_each_width({.key_lengths = kFewEdges, .targets = kFewEdges});
}

TEST_P(Attention, FewerQueriesThanKeys) {
  const std::vector<int> queries = random_up_to(kEdges, 1);
  check_each_width({.key_lengths = kEdges, .query_lengths = queries, .heads = 1});
  check({.key_lengths = kEdges, .query_lengths = queries, .window_left = 11, .window_right = 3});
  check({.key_lengths = kEdges,
         .query_lengths = queries,
         .contexts = random_up_to(kEdges, 2),
         .targets = random_up_to(kEdges, 3),
         .target_group_size = 2});
  check({.key_lengths = {1000, 900}, .query_lengths = {1, 140}, .window_left = 200});
}

TEST_P(Attention, KeysWithoutQueriesGetZeroGradients) {
  Reference& reference =
      Reference::of({.key_lengths = {200, 70, 3, 130}, .query_lengths = {0, 1, 0, 1}});
  const Results found = PlacedBatch(device(), reference.batch()).run();
  reference.expect_matches(device(), found);
  const int unseen = 200 * reference.batch().row_width();
  EXPECT_EQ(std::count(found.dk.begin(), found.dk.begin() + unseen, 0.0F), unseen);
  EXPECT_EQ(std::count(found.dv.begin(), found.dv.begin() + unseen, 0.0F), unseen);
}

TEST_P(Attention, OtherScales) {
  check({.key_lengths = kFewEdges, .alpha = 1, .divisor = 1});
  check({.key_lengths = kFewEdges, .alpha = 20, .divisor = 8192});  // tanh is saturated
  check({.key_lengths = kFewEdges, .alpha = -0.05F});
}

TEST_P(Attention, PositionBias) {
  check_each_width({.key_lengths = kFewEdges, .position_reach = 256});
}

TEST_P(Attention, TimeBias) {
  check_each_width({.key_lengths = kFewEdges, .time_buckets = 129});
}

TEST_P(Attention, BothBiasesAroundTileEdges) {
  check_each_width({.key_lengths = kEdges, .heads = 1, .position_reach = 300, .time_buckets = 129});
}

TEST_P(Attention, BiasPastTheEndsOfItsTables) {
  check({.key_lengths = kFewEdges, .window_right = -1, .position_reach = 20, .time_buckets = 30});
}

TEST_P(Attention, BiasOnManyKeys) {
  check({.key_lengths = {1030, 700}, .heads = 1, .position_reach = 8191, .time_buckets = 129});
}

TEST_P(Attention, BiasSharedByFourHeadsUnderOtherMasks) {
  check({.key_lengths = kFewEdges,
         .query_lengths = random_up_to(kFewEdges, 4),
         .heads = 4,
         .head_dim = 32,
         .contexts = random_up_to(kFewEdges, 5),
         .targets = random_up_to(kFewEdges, 6),
         .position_reach = 199,
         .time_buckets = 129});
}

TEST_P(Attention, ManyMoreTilesThanMultiprocessors) {
  check_each_width({.key_lengths = random_lengths(150, 0, 150), .heads = 3});
  check({.key_lengths = random_lengths(100, 100, 400), .head_dim = 32});
}

TEST_P(Attention, AsManySequencesAsTheStaticSchedulerTakesAndOneMore) {
  constexpr int kMost = attention::gpu::kMostStaticSequences;
  for (const int sequences : {kMost, kMost + 1}) {
    std::vector<int> lengths = random_lengths(sequences, 0, 140);
    lengths.back() = attention::gpu::kShortSequence;
    check({.key_lengths = lengths, .heads = 1, .head_dim = 32, .spare_rows = 70});
  }
}

TEST_P(Attention, ManyTilesWithBias) {
  check({.key_lengths = random_lengths(300, 1, 200),
         .heads = 1,
         .head_dim = 56,
         .position_reach = 210,
         .time_buckets = 129});
}

TEST_P(Attention, AsManyAsSeventyThousandSequences) {
  std::vector<int> lengths = random_lengths(70'000, 0, 3);
  lengths.back() = 5;
  check({.key_lengths = lengths, .heads = 1, .head_dim = 8});
}

TEST_P(Attention, Fp16) {
  check_every_width({.key_lengths = kFewEdges, .fp16 = true});
  check_every_width({.key_lengths = kFewEdges,
                     .query_lengths = random_up_to(kFewEdges, 7),
                     .heads = 1,
                     .targets = random_up_to(kFewEdges, 8),
                     .position_reach = 256,
                     .time_buckets = 129,
                     .fp16 = true});
}

// silu / N has few bits left in fp16 here, so a kernel must divide the sums and not their terms.
TEST_P(Attention, Fp16WithALargeDivisor) {
  for (const float divisor : {8192.0F, 200'000.0F}) {
    check({.key_lengths = {500, 3}, .heads = 1, .divisor = divisor, .fp16 = true});
  }
  check({.key_lengths = {500, 3}, .heads = 1, .head_dim = 256, .divisor = 100'000, .fp16 = true});
}

TEST_P(Attention, WideHeadsAroundTileEdges) {
  check({.key_lengths = kEdges, .head_dim = 256});
  for (const int head_dim : {136, 160, 192, 200, 248}) {
    check({.key_lengths = kFewEdges, .heads = 1, .head_dim = head_dim});
  }
}

TEST_P(Attention, WideHeadsUnderMasks) {
  check({.key_lengths = kFewEdges, .heads = 1, .head_dim = 256, .window_right = -1});
  check({.key_lengths = kFewEdges,
         .heads = 1,
         .head_dim = 184,
         .window_left = 70,
         .window_right = 5});
  check({.key_lengths = kEdges,
         .query_lengths = random_up_to(kEdges, 1),
         .heads = 1,
         .head_dim = 256,
         .contexts = random_up_to(kEdges, 2),
         .targets = random_up_to(kEdges, 3),
         .target_group_size = 3});
}

TEST_P(Attention, WideHeadsWithBias) {
  for (const int head_dim : {144, 256}) {
    check({.key_lengths = kFewEdges,
           .head_dim = head_dim,
           .position_reach = 256,
           .time_buckets = 129});
  }
}

TEST_P(Attention, WideHeadsOnManyKeysAndManyTiles) {
  check({.key_lengths = {1030, 5, 400}, .heads = 1, .head_dim = 256});
  check({.key_lengths = random_lengths(200, 0, 80), .heads = 1, .head_dim = 256});
}

// On Hopper, only sequences this long store dS at this head dimension.
TEST_P(Attention, OneLongSequenceAtHeadDimension128) {
  check({.key_lengths = {3090}, .heads = 1, .head_dim = 120, .contexts = {3}, .targets = {70}});
}

TEST_P(Attention, KeyIntervals) {
  for (const int bounds : {1, 3, 5}) {
    check({.key_lengths = kEdges, .heads = 1, .window_right = -1, .interval_bounds = bounds});
  }
  check_every_width({.key_lengths = kFewEdges, .window_right = -1, .interval_bounds = 3});
}

TEST_P(Attention, KeyIntervalsThatSkipTiles) {
  check({.key_lengths = {900}, .head_dim = 32, .window_right = -1, .interval_bounds = 5});
}

// Wide enough for full tiles, and with more gaps than a reach has.
TEST_P(Attention, KeyIntervalsOfEvenWidth) {
  BatchSpec spec{.key_lengths = {1100, 70}, .heads = 1, .window_right = -1, .interval_bounds = 3};
  spec.interval_width = 260;
  check_every_width(spec);
  check({.key_lengths = {2300, 5},
         .query_lengths = {2200, 5},
         .heads = 1,
         .head_dim = 32,
         .window_right = -1,
         .interval_bounds = 9,
         .interval_width = 20});
}

TEST_P(Attention, KeyIntervalsWithFewerQueriesAndBias) {
  check({.key_lengths = kEdges,
         .query_lengths = random_up_to(kEdges, 1),
         .window_right = -1,
         .interval_bounds = 3,
         .position_reach = 100,
         .time_buckets = 129,
         .spare_rows = 5});
}

TEST_P(Attention, KeyIntervalsMayOverlapAndOverhang) {
  check(
      {.key_lengths = kFewEdges, .window_right = -1, .interval_bounds = 5, .unruly_bounds = true});
}

TEST(CpuAttention, TakesAnyHeadDimension) {
  for (const int head_dim : {1, 25, 50, 300}) {
    expect_matches_oracle(Device::cpu(), {.key_lengths = kFewEdges, .head_dim = head_dim});
  }
}

}  // namespace
}  // namespace hastu::test
