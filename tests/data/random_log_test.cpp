#include "data/datasets/random_log.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace hastu::data {
namespace {

using Kind = Distribution::Kind;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int kDraws = 50'000;

template <class Draw>
std::vector<int64_t> draws_of(const Draw& draw) {
  std::vector<int64_t> values(kDraws);
  for (int index = 0; index < kDraws; ++index) values[index] = draw(RandomKey(index));
  return values;
}

// Within four standard errors.
void expect_share(const std::vector<int64_t>& values, int64_t value, double chance) {
  EXPECT_NEAR(static_cast<double>(std::ranges::count(values, value)), kDraws * chance,
              4 * std::sqrt(kDraws * chance * (1 - chance)))
      << value;
}

TEST(Zipf, GivesEachRankItsChance) {
  for (const double exponent : {0.5, 1.0, 1.05, 3.0}) {
    constexpr int kRanks = 12;
    const std::vector<int64_t> ranks = draws_of(Zipf(kRanks, exponent));
    double total = 0;
    for (int rank = 1; rank <= kRanks; ++rank) total += std::pow(rank, -exponent);
    for (int rank = 1; rank <= kRanks; ++rank)
      expect_share(ranks, rank, std::pow(rank, -exponent) / total);
    EXPECT_EQ(std::ranges::min(ranks), 1);
    EXPECT_EQ(std::ranges::max(ranks), kRanks);
  }
}

TEST(Sampler, ZipfStartsAtLowAndPilesUpAtHigh) {
  const std::vector<int64_t> values = draws_of(Sampler({.kind = Kind::kZipf, .low = 5, .high = 7}));
  const double first = 1 / std::riemann_zeta(1.5);
  expect_share(values, 5, first);
  expect_share(values, 7, 1 - first - first * std::pow(2, -1.5));
}

TEST(Sampler, UniformLeavesOutHigh) {
  const std::vector<int64_t> values = draws_of(Sampler({.low = 2, .high = 4}));
  expect_share(values, 2, 0.5);
  expect_share(values, 3, 0.5);
}

TEST(Sampler, MomentsAreThoseOfTheValues) {
  for (const Kind kind : {Kind::kNormal, Kind::kLogNormal}) {
    const std::vector<int64_t> values =
        draws_of(Sampler({.kind = kind, .mean = 500, .deviation = 100}));
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / kDraws;
    const double square =
        std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / kDraws;
    EXPECT_NEAR(mean, 500, 2);
    EXPECT_NEAR(std::sqrt(square - mean * mean), 100, 2);
  }
}

RandomLogSpec small_spec() {
  return {.users = 200,
          .lengths = Distribution{.high = 12},
          .min_length = 2,
          .max_length = 9,
          .items = {"item", {.low = 1'000'000'000'000, .high = 1'000'000'000'005}},
          .actions = RandomFeature{"action", {.high = 3}},
          .contexts = {{"age", {.high = 7}}},
          .tasks = 3};
}

TEST(RandomLog, FollowsItsSpecAndItsSeed) {
  RandomLogSpec spec = small_spec();
  const Interactions log = random_log(spec);
  std::vector<int64_t> lengths(spec.users);
  for (int32_t user = 0; user < spec.users; ++user) lengths[user] = log.length(user);
  EXPECT_EQ(std::ranges::min(lengths), 2);
  EXPECT_EQ(std::ranges::max(lengths), 9);
  EXPECT_EQ(log.item_count(), 5);
  EXPECT_TRUE(log.item_ids.find("1000000000004"));
  EXPECT_EQ(std::ssize(log.actions->values), log.event_count());
  EXPECT_EQ(log.contexts.at(0).values.size(), 200);
  EXPECT_EQ(std::ranges::max(log.labels), 7);
  EXPECT_EQ(log.tasks.size(), 3);
  EXPECT_EQ(random_log(spec), log);
  spec.seed = 1;
  EXPECT_NE(random_log(spec), log);

  spec.lengths.reset();
  spec.tasks = 1;
  spec.classes = 10;
  EXPECT_EQ(random_log(spec).event_count(), 200 * 9);
  EXPECT_EQ(std::ranges::max(random_log(spec).labels), 9);
}

TEST(RandomLog, AWrongDistributionIsNamed) {
  const auto with_items = [](const Distribution& ids) {
    return [ids] {
      RandomLogSpec spec = small_spec();
      spec.items.ids = ids;
      random_log(spec);
    };
  };
  EXPECT_THAT(with_items({}),
              ThrowsMessage<InputError>(HasSubstr("item: a uniform distribution needs a high")));
  EXPECT_THAT(with_items({.kind = Kind::kZipf, .alpha = 1}),
              ThrowsMessage<InputError>(HasSubstr("alpha > 1, not 1")));
  EXPECT_THAT(with_items({.kind = Kind::kNormal, .mean = 1}),
              ThrowsMessage<InputError>(HasSubstr("needs a std")));
}

}  // namespace
}  // namespace hastu::data
