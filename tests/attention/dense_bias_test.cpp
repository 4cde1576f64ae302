// The dense bias and its gradient, on every path.
#include "attention/against_oracle.h"

namespace hastu::test {
namespace {

const std::vector<int> kBiasLengths{65, 0, 1, 192, 130};

using DenseBias = AgainstOracle;
INSTANTIATE_TEST_SUITE_P(, DenseBias, kEachTiling, path_name);

TEST_P(DenseBias, ForEachHead) {
  check_every_width({.key_lengths = kBiasLengths, .dense_bias = {.planes = 2}});
}

TEST_P(DenseBias, SharedByTheHeadsWithItsGradientSummed) {
  check_every_width({.key_lengths = kBiasLengths, .heads = 3, .dense_bias = {.planes = 1}});
  check({.key_lengths = kBiasLengths, .heads = 1, .dense_bias = {.planes = 1}});
}

TEST_P(DenseBias, InFp16) {
  for (const int planes : {1, 2}) {
    check({.key_lengths = kBiasLengths, .dense_bias = {.planes = planes}, .fp16 = true});
  }
}

TEST_P(DenseBias, OddSizesAndPaddedRows) {
  for (const auto& [extra, padding] : {std::pair{1, 0}, {3, 5}, {0, 1}, {70, 2}}) {
    for (const int planes : {1, 2}) {
      check({.key_lengths = {130, 63},
             .head_dim = 32,
             .window_right = -1,
             .dense_bias = {.planes = planes, .extra_size = extra, .row_padding = padding}});
    }
  }
}

TEST_P(DenseBias, FewerQueriesThanKeys) {
  for (const int planes : {1, 2}) {
    check({.key_lengths = {200, 131, 9, 70},
           .query_lengths = {67, 130, 0, 1},
           .dense_bias = {.planes = planes},
           .spare_rows = 9});
  }
}

TEST_P(DenseBias, WithoutItsGradient) {
  for (const int planes : {1, 2}) {
    check({.key_lengths = kBiasLengths, .dense_bias = {.planes = planes, .gradient = false}});
  }
}

TEST_P(DenseBias, TogetherWithTheRelativeBias) {
  for (const int planes : {1, 2}) {
    check({.key_lengths = kBiasLengths,
           .position_reach = 100,
           .time_buckets = 129,
           .dense_bias = {.planes = planes}});
  }
}

TEST_P(DenseBias, NanWhereItIsMaskedOrUnusedIsHarmless) {
  for (const int planes : {1, 2}) {
    const DenseBiasSpec bias{.planes = planes, .extra_size = 5, .nan_where_unused = true};
    check({.key_lengths = kBiasLengths,
           .query_lengths = {40, 0, 1, 192, 70},
           .contexts = {30, 0, 0, 3, 1},
           .targets = {10, 0, 1, 100, 0},
           .target_group_size = 3,
           .dense_bias = bias});
    check({.key_lengths = kBiasLengths, .window_left = 20, .window_right = 2, .dense_bias = bias});
    check({.key_lengths = kBiasLengths,
           .window_right = -1,
           .interval_bounds = 3,
           .dense_bias = bias});
  }
}

TEST_P(DenseBias, OnManyKeysAndManyTiles) {
  check({.key_lengths = {700}, .head_dim = 32, .dense_bias = {.planes = 1}});
  check({.key_lengths = random_lengths(150, 0, 70),
         .heads = 3,
         .head_dim = 16,
         .dense_bias = {.planes = 1}});
}

}  // namespace
}  // namespace hastu::test
