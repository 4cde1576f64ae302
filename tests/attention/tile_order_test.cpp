// The arithmetic of a GPU's list of tiles, which also runs on the host.
#include "attention/gpu/tile_order.h"

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "attention/gpu/batch.h"
#include "core/random.h"

namespace hastu::test {
namespace {

namespace gpu = attention::gpu;

TEST(TileOrder, TheTilesOfASequenceCoverEachRowOnce) {
  for (const gpu::Pass pass :
       {gpu::Pass::kForward, gpu::Pass::kQueryGradient, gpu::Pass::kKeyValueGradient}) {
    for (const int rows_per_tile : {64, 128, 192, 256}) {
      for (int length = 0; length <= 800; ++length) {
        std::vector<int> covered(length);
        for (int rank = 0; rank < ceil_div(length, rows_per_tile); ++rank) {
          const attention::Interval rows = gpu::tile_rows(pass, length, rows_per_tile, rank);
          ASSERT_FALSE(rows.empty());
          ASSERT_LE(rows.end - rows.begin, rows_per_tile);
          ASSERT_EQ(rows.begin % gpu::kRowAlignment, 0);
          for (int row = rows.begin; row < rows.end; ++row) ++covered.at(row);
        }
        ASSERT_EQ(covered, std::vector(length, 1)) << "tiles of " << rows_per_tile << " rows";
      }
    }
  }
}

// `members` has the number of tiles of each sequence in one class.
void expect_permutation(const std::vector<int>& members, int tiles_in_cache) {
  int total = 0;
  for (const int tiles : members) total += tiles;
  std::vector<int> taken(total);
  int before = 0;
  for (const int tiles : members) {
    const auto [first, step] = gpu::place_in_class(tiles, before, total, tiles_in_cache);
    for (int rank = 0; rank < tiles; ++rank) ++taken.at(first + rank * step);
    before += tiles;
  }
  ASSERT_EQ(taken, std::vector(total, 1)) << members.size() << " sequences of " << members[0]
                                          << " tiles, " << tiles_in_cache << " in the cache";
}

TEST(TileOrder, EachPlaceInAClassIsTakenOnce) {
  for (const int tiles_in_cache : {0, 1, 7, 24, 100, 5000}) {
    for (const int tiles : {1, 2, 3, 8, 33, gpu::kLengthClasses - 1}) {
      for (int sequences = 1; sequences <= 40; ++sequences) {
        ASSERT_NO_FATAL_FAILURE(expect_permutation(std::vector(sequences, tiles), tiles_in_cache));
      }
    }
    expect_permutation({gpu::kLengthClasses + 9, gpu::kLengthClasses, 3 * gpu::kLengthClasses},
                       tiles_in_cache);
  }
}

TEST(TileOrder, AGroupListsTheLongestTileOfEachSequenceFirst) {
  for (int sequence = 0; sequence < 4; ++sequence) {
    const auto [first, step] = gpu::place_in_class(3, 3 * sequence, 12, 100);
    EXPECT_LT(first, 4);
    EXPECT_EQ(step, 4);
  }
}

TEST(ClampedBatch, WrongOffsetsAndCountsStayWithinTheTensors) {
  constexpr int kRows = 100;
  const std::vector<int32_t> offsets{-5, 30, 20, INT32_MAX, 90};
  const std::vector<int32_t> counts{INT32_MIN, 7, 1000, 3};
  const gpu::Batch batch{.query_offsets = offsets.data(),
                         .key_offsets = offsets.data(),
                         .contexts = counts.data(),
                         .targets = counts.data(),
                         .sequences = 4,
                         .query_rows = kRows,
                         .key_rows = kRows};
  // The last is that of the spare rows.
  const std::vector<std::array<int, 3>> expected{
      {0, 30, 0}, {30, 0, 0}, {20, 80, 80}, {kRows, 0, 0}, {90, 10, 0}};
  for (int index = 0; index <= batch.sequences; ++index) {
    const gpu::WorkTile tile = batch.sequence(gpu::Pass::kForward, index);
    EXPECT_EQ((std::array{tile.queries.begin, tile.queries.length, tile.contexts}),
              expected[index]);
    EXPECT_EQ(tile.targets, tile.contexts);
    EXPECT_EQ(tile.keys.length, index < batch.sequences ? tile.queries.length : 0);
  }
}

TEST(WorkTile, TheCausalShortCutAgreesWithTheWholeMask) {
  const RandomKey key(7);
  uint64_t draws = 0;
  const auto up_to = [&](int limit) { return static_cast<int>(key.below(draws++, limit + 1)); };
  int taken = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const int keys = up_to(30);
    const gpu::WorkTile tile{.queries = {0, up_to(keys)},
                             .keys = {0, keys},
                             .contexts = up_to(1) * up_to(keys),
                             .targets = up_to(1) * up_to(keys)};
    const attention::MaskRule rule{up_to(3) == 0 ? 2 : -1, up_to(3) == 0 ? -1 : 0, 1 + up_to(2)};
    const gpu::Pass pass = up_to(1) == 0 ? gpu::Pass::kForward : gpu::Pass::kKeyValueGradient;
    const int first_row = up_to(keys);
    const int first_column = up_to(keys);
    if (!tile.only_causal(pass, rule, {first_row, first_row + 4}, first_column)) continue;
    ++taken;
    for (int row = first_row; row < first_row + 4; ++row) {
      for (int column = first_column; column < keys + 2; ++column) {
        ASSERT_EQ(tile.causal_columns_of(pass, row).contains(column),
                  tile.columns_of(pass, rule, row).contains(column))
            << "trial " << trial << ", row " << row << ", column " << column;
      }
    }
  }
  EXPECT_GT(taken, 2000);
}

}  // namespace
}  // namespace hastu::test
