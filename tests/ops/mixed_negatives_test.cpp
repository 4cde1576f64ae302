#include "ops/loss/mixed_negatives.h"

#include <cmath>
#include <vector>

#include "ops/buffers.h"

namespace hastu::ops {
namespace {

using namespace test;

using MixedNegatives = OnDevice;
INSTANTIATE_TEST_SUITE_P(, MixedNegatives, kEachDevice, path_name);

// Windows of 3, 1 and 4 events, of which the very first predicts nothing; then padding.
TEST_P(MixedNegatives, AreCorrectedAndSpareTheirOwnWindow) {
  using attention::Interval;
  constexpr int kItems = 50, kRows = 7, kPredictions = 9;
  const std::vector<int32_t> targets{10, 11, 12, 13, 14, 15, 16, kNoItem, kNoItem};
  const std::vector<int> window_of{0, 0, 1, 2, 2, 2, 2};
  std::vector<float> frequencies(kItems);
  for (int item = 0; item < kItems; ++item) frequencies[item] = 1e-3F * static_cast<float>(item);

  for (const int negatives : {1, 6, 301}) {
    SCOPED_TRACE(negatives);
    Arena arena(device());
    MixedDraw draw{
        .batch = {.sequences = 5,
                  .rows = 8,
                  .predictions = kPredictions,
                  .offsets = array_on<int32_t>(arena, {0, 3, 4, 8, 8, 8}),
                  .prediction_of = array_on<int32_t>(arena, {kNoItem, 0, 1, 2, 3, 4, 5, 6}),
                  .prediction_count = array_on<int32_t>(arena, {kRows}),
                  .predicting_rows = array_on<int32_t>(arena, {1, 2, 3, 4, 5, 6, 7, -1, -1}),
                  .targets = array_on(arena, targets),
                  .prediction_keys = array_on(arena, std::vector(kPredictions, RandomKey(1)))},
        .tokens_per_event = 1,
        .negatives = negatives,
        .catalogue_size = kItems,
        .frequencies = array_on(arena, frequencies)};
    draw.items = array_on(arena, std::vector<int32_t>(draw.length()));
    draw.item_bias = array_on(arena, std::vector<float>(draw.length()));
    draw.targets = array_on(arena, std::vector<int32_t>(kPredictions));
    draw.items_left_out = array_on(arena, std::vector<Interval>(kPredictions));
    draw.rows_left_out = array_on(arena, std::vector<Interval>(negatives));
    draw_negatives(device(), draw);

    const auto items = read_array(device(), draw.items, draw.length());
    const auto bias = read_array(device(), draw.item_bias, draw.length());
    const auto places = read_array(device(), draw.targets, kPredictions);
    const auto items_left_out = read_array(device(), draw.items_left_out, kPredictions);
    const auto rows_left_out = read_array(device(), draw.rows_left_out, negatives);
    const int from_batch = std::min(kRows, negatives / 2);
    for (int64_t place = 0; place < draw.length(); ++place) {
      if (items[place] == kNoItem) continue;
      const double expected =
          from_batch * 1e-3 * items[place] + 1.0 * (negatives - from_batch) / kItems;
      EXPECT_NEAR(std::exp(-bias[place]), expected, 1e-5 * expected);
    }
    EXPECT_EQ(places.back(), kNoItem);
    for (int row = 0; row < kRows; ++row) {
      EXPECT_EQ(items.at(places[row]), targets[row]);
      for (int place = 0; place < negatives; ++place) {
        const bool is_own = place < from_batch && window_of.at(items[place] - 10) == window_of[row];
        EXPECT_EQ(items_left_out[row].contains(place), is_own);
        EXPECT_EQ(rows_left_out[place].contains(row), is_own);
      }
    }
  }
}

}  // namespace
}  // namespace hastu::ops
