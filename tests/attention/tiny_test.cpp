// Batches of tiny sequences, which a GPU gives to the warp kernel.
#include "attention/against_oracle.h"

namespace hastu::test {
namespace {

using TinyAttention = AgainstOracle;
INSTANTIATE_TEST_SUITE_P(, TinyAttention, kEachKernel, path_name);

const std::vector<int> kTinyEdges{17, 0, 1, 15, 64, 16, 2, 33, 9, 31, 48, 3, 32, 8};

TEST_P(TinyAttention, AroundTileEdges) {
  check_each_width({.key_lengths = kTinyEdges});
  check_each_width({.key_lengths = kTinyEdges, .heads = 3, .spare_rows = 150, .fp16 = true});
  for (const int head_dim : {8, 24, 40, 72, 120}) {
    expect_matches_oracle(device(), {.key_lengths = kTinyEdges, .heads = 3, .head_dim = head_dim},
                          Layout::kFused);
  }
}

TEST_P(TinyAttention, UnderEachMask) {
  const std::vector<int> some = random_up_to(kTinyEdges, 1);
  check({.key_lengths = kTinyEdges, .window_right = -1});
  check({.key_lengths = kTinyEdges, .query_lengths = some, .window_left = 9, .window_right = 2});
  check({.key_lengths = kTinyEdges, .window_right = -1, .interval_bounds = 3});
  check({.key_lengths = {64, 9, 2}, .query_lengths = {32, 3, 1}, .query_step = 2});
  check_each_width({.key_lengths = kTinyEdges,
                    .window_left = 5,
                    .global_keys = 2,
                    .global_queries = 3,
                    .contexts = random_up_to(some, 2),
                    .targets = random_up_to(some, 3),
                    .target_group_size = 2});
}

TEST_P(TinyAttention, WithEachBiasAndFewerKeyHeads) {
  check_each_width({.key_lengths = kTinyEdges, .position_reach = 40, .time_buckets = 129});
  for (const int extra_size : {0, 1}) {
    check_each_width(
        {.key_lengths = kTinyEdges,
         .query_lengths = random_up_to(kTinyEdges, 4),
         .heads = 4,
         .key_heads = 2,
         .dense_bias = {.planes = 4, .extra_size = extra_size, .nan_where_unused = true}});
  }
}

// A block then takes many sequences, or in the second batch only a few.
TEST_P(TinyAttention, ThousandsOfThem) {
  expect_matches_oracle(
      device(),
      {.key_lengths = random_lengths(9000, 0, 6), .heads = 3, .head_dim = 32, .spare_rows = 9},
      Layout::kFused);
  BatchSpec spec{.key_lengths = random_lengths(900, 0, 40), .heads = 3, .head_dim = 32};
  spec.key_lengths[5] = 128;
  expect_matches_oracle(device(), spec, Layout::kFused);
}

// The tile kernels take the long ones.
TEST_P(TinyAttention, ManyAmongLongerOnes) {
  BatchSpec spec{.key_lengths = random_lengths(400, 0, 12), .spare_rows = 40};
  spec.key_lengths[3] = 65;
  spec.key_lengths[77] = 64;
  spec.key_lengths[399] = 300;
  check_each_width(spec);
  spec.position_reach = 199;
  spec.time_buckets = 129;
  check(spec);
}

}  // namespace
}  // namespace hastu::test
