#include "lab/ladder/ladder.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "core/error.h"
#include "lab/ladder/tiling.h"
#include "support/fixtures.h"

namespace hastu::lab::ladder {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <class Tiling>
void expect_each_tile_once(const Tiling& tiling, int rows) {
  std::set<std::pair<int, int>> corners;
  for (int index = 0; index < tiling.work_tiles(); ++index) {
    const WorkTile work = tiling.work_tile(index);
    ASSERT_TRUE(work.row >= 0 && work.row < rows && work.row % Tiling::kRows == 0);
    ASSERT_TRUE(work.column >= 0 && work.column < tiling.output_columns() &&
                work.column % Tiling::kColumns == 0);
    corners.insert({work.row, work.column});
  }
  EXPECT_EQ(corners.size(), tiling.work_tiles());
  EXPECT_EQ(tiling.work_tiles() * Tiling::kRows * Tiling::kColumns, rows * tiling.output_columns());
}

TEST(LadderTiling, GemmWorkTilesCoverTheOutputInPairsThatShareColumns) {
  for (const int size : {256, 768, 2304, 4096}) {
    const GemmTiling<128, 256, 64> tiling(Gemm{.a = Tensor(nullptr, DType::kBF16, {size, size})});
    expect_each_tile_once(tiling, size);
    for (int index = 0; index < tiling.work_tiles(); index += 2) {
      EXPECT_EQ(tiling.work_tile(index).column, tiling.work_tile(index + 1).column);
    }
  }
}

TEST(LadderTiling, CausalWorkTilesPairUpEvenlyAndMaskEveryLaterKey) {
  constexpr int kLength = 768;
  const Tensor q(nullptr, DType::kBF16, {int64_t{2} * kLength, 3, kHeadDim});
  const AttentionTiling<128, 32> tiling(Attention{.q = q, .length = kLength, .causal = true});
  expect_each_tile_once(tiling, 2 * kLength);
  for (int index = 0; index < tiling.work_tiles(); ++index) {
    const WorkTile work = tiling.work_tile(index);
    EXPECT_EQ(work.steps + tiling.work_tile(index ^ 1).steps, (kLength + 128) / 32);
    EXPECT_EQ(tiling.first(work, 0).row + 32, work.row + 128);
    EXPECT_EQ(tiling.first(work, work.steps - 1).row, work.row / kLength * kLength);
    for (int step = 0; step < work.steps; ++step) {
      EXPECT_EQ(tiling.is_masked(step), tiling.first(work, step).row >= work.row);
    }
  }
}

TEST(Ladder, NamesWhatItCannotDo) {
  EXPECT_THAT([] { check_ladder("gemv", {}); },
              ThrowsMessage<InputError>(HasSubstr("gemm, attention")));
  EXPECT_THAT([] { check_ladder("gemm", {.size = 1000}); },
              ThrowsMessage<InputError>(HasSubstr("--size is 1000")));
  EXPECT_THAT([] { climb_ladder(Device::cpu(), "gemm", {}); },
              ThrowsMessage<Error>(HasSubstr("needs a GPU")));
}

TEST(Ladder, AllowsOnlyFp8ItsLargerError) {
  const auto check = [](const Rung& rung) { check_errors({.name = "gemm", .rungs = {rung}}); };
  EXPECT_NO_THROW(check({.name = "FP8", .feature = "fp8", .error = 0.03}));
  EXPECT_THAT([&] { check({.name = "TMA", .feature = "tma", .error = 0.03}); },
              ThrowsMessage<Error>(HasSubstr("TMA of the gemm ladder")));
  EXPECT_THROW(check({.name = "FP8", .feature = "fp8", .error = NAN}), Error);
}

using LadderOnGpu = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, LadderOnGpu, test::kGpuOnly, test::path_name);

// At these sizes persistent blocks do unequal numbers of work tiles.
TEST_P(LadderOnGpu, EveryRungIsRight) {
  for (const std::string_view name : kLadderNames) {
    const LadderShape shape{.size = name == "gemm" ? 2304 : 768, .sequences = 17, .heads = 3};
    const LadderResult result = climb_ladder(device(), name, shape);
    EXPECT_NO_THROW(check_errors(result));
    ASSERT_GE(result.rungs.size(), 8);
    for (const Rung& rung : result.rungs) {
      if (rung.lacking.empty()) {
        EXPECT_GT(rung.error, 0) << rung.name;
      }
    }
    EXPECT_LT(result.rungs[3].seconds.value, result.rungs[0].seconds.value);
  }
}

}  // namespace
}  // namespace hastu::lab::ladder
