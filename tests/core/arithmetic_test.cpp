// Random keys, and the CPU's exponential and SiLU.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <set>

#include "core/random.h"
#include "core/silu.h"

namespace hastu {
namespace {

TEST(RandomKey, FollowsTheSplitMix64Sequence) {
  EXPECT_EQ(RandomKey().bits(0), 0xe220a8397b1dcdaf);
  EXPECT_EQ(RandomKey().bits(1), 0x6e789e6aa1b965f4);
}

TEST(RandomKey, NeighbouringSeedsAndChildrenShareNoDraw) {
  std::set<uint64_t> draws;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    for (uint64_t child = 0; child < 20; ++child) {
      for (uint64_t index = 0; index < 20; ++index)
        draws.insert(RandomKey(seed).child(child).bits(index));
    }
  }
  EXPECT_EQ(draws.size(), 8000U);
}

TEST(RandomKey, DrawsAreUniform) {
  constexpr int kBins = 7;
  constexpr int kPerBin = 10'000;
  const RandomKey key(3);
  std::array<int, kBins> below{};
  std::array<int, kBins> uniform{};
  for (int index = 0; index < kBins * kPerBin; ++index) {
    ++below.at(key.below(index, kBins));
    ++uniform.at(static_cast<size_t>(key.child(1).uniform(index) * double{kBins}));
  }
  for (int bin = 0; bin < kBins; ++bin) {
    EXPECT_NEAR(below[bin], kPerBin, 400);  // four standard deviations
    EXPECT_NEAR(uniform[bin], kPerBin, 400);
  }
}

TEST(SimdExp, IsAccurateOverItsWholeRange) {
  for (int step = -8700; step <= 8700; ++step) {
    const float x = static_cast<float>(step) / 100;
    ASSERT_NEAR(simd_exp(x) / std::exp(double{x}), 1, 0x1p-22) << x;
  }
}

TEST(SimdExp, ClampsInfinitiesAndKeepsNan) {
  EXPECT_EQ(simd_exp(INFINITY), simd_exp(87));
  EXPECT_EQ(simd_exp(-INFINITY), simd_exp(-87));
  EXPECT_TRUE(std::isnan(simd_exp(NAN)));
}

TEST(Silu, MatchesItsDefinition) {
  for (int step = -2000; step <= 2000; ++step) {
    const float x = static_cast<float>(step) / 100;
    const double sigmoid = 1 / (1 + std::exp(-double{x}));
    const double tolerance = 0x1p-22 * (1 + std::abs(x));  // tanh's rounding, scaled by x
    ASSERT_NEAR(Silu::of(x).value, x * sigmoid, tolerance) << x;
    ASSERT_NEAR(Silu::of(x).derivative(), sigmoid * (1 + x * (1 - sigmoid)), tolerance) << x;
  }
}

}  // namespace
}  // namespace hastu
