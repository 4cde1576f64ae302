#include "ops/topk/topk.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "ops/buffers.h"

namespace hastu::ops {
namespace {

using ::testing::ElementsAre;
using namespace test;

class Ranking : public OnDevice {
 protected:
  std::vector<int32_t> ranks_of(const Tensor& scores, const std::vector<int32_t>& targets) const {
    Arena arena(device());
    const Tensor ranks = poisoned(arena, DType::kI32, {scores.size(0)});
    std::vector<Cell> cells(targets.size());
    for (int32_t row = 0; row < std::ssize(targets); ++row) cells[row] = {row, targets[row]};
    rank_targets(device(), scores, array_on(arena, cells), std::ssize(cells),
                 ranks.data<int32_t>());
    return download<int32_t>(device(), ranks);
  }

  // Each row's best items, in order.
  std::vector<std::vector<int32_t>> best_of(const Tensor& scores, int count) const {
    Arena arena(device());
    const Tensor out = poisoned(arena, DType::kI64, {scores.size(0), count});
    select_top_k(device(), scores, count, out.data<ScoredItem>());
    std::vector<std::vector<int32_t>> items(scores.size(0));
    for (int row = 0; row < scores.size(0); ++row) {
      auto best = download<ScoredItem>(device(), out.select(0, row));
      std::ranges::sort(best, std::greater<>(), &ScoredItem::order);
      for (const ScoredItem scored : best) items[row].push_back(scored.item());
    }
    return items;
  }
};
INSTANTIATE_TEST_SUITE_P(, Ranking, kEachDevice, path_name);

TEST_P(Ranking, AgreesWithAStableSort) {
  constexpr int kRows = 4, kItems = 70001, kStride = 70008;
  std::vector<float> values = random_values(kRows * kStride, 1);  // bf16 values: many ties
  std::fill_n(values.begin(), kStride, 0.25F);
  Arena arena(device());
  const Tensor scores = floats_on(arena, DType::kF32, {kRows, kStride}, values).slice(1, 0, kItems);
  const std::vector<int32_t> targets{0, 5, 4097, kItems - 1};

  std::vector<int32_t> ranks;
  std::vector<std::vector<int32_t>> orders(kRows, std::vector<int32_t>(kItems));
  for (int row = 0; row < kRows; ++row) {
    const float* score = &values[row * kStride];
    ranks.push_back(
        std::count_if(score, score + kItems, [&](float s) { return s >= score[targets[row]]; }));
    std::iota(orders[row].begin(), orders[row].end(), 0);
    std::ranges::stable_sort(orders[row], [&](int a, int b) { return score[a] > score[b]; });
  }
  EXPECT_EQ(ranks_of(scores, targets), ranks);
  for (const int count : {kItems, 50000, 1000, 10, 1}) {
    for (auto& order : orders) order.resize(count);
    EXPECT_TRUE(best_of(scores, count) == orders) << "the best " << count;
  }
}

TEST_P(Ranking, ConstantOrNanScoresAreNeverPerfect) {
  Arena arena(device());
  const Tensor scores =
      floats_on(arena, DType::kF32, {4, 3}, {1, 1, 1, NAN, NAN, NAN, 9, NAN, 0, NAN, 0, 0});
  EXPECT_THAT(ranks_of(scores, {0, 0, 0, 0}), ElementsAre(3, kMissed, 2, kMissed));
  EXPECT_THAT(best_of(scores, 1)[2], ElementsAre(1));
}

TEST_P(Ranking, RemovedItemsDoNotCompeteAndARemovedTargetMisses) {
  Arena arena(device());
  const Tensor scores = floats_on(arena, DType::kF32, {3, 4}, {4, 3, 2, 1, 4, 3, 2, 1, 4, 3, 2, 1});
  remove_items(device(), scores, array_on<int32_t>(arena, {0, 1, 0, 2}),
               array_on<ItemRun>(arena, {{0, 3}, {3, 1}, {0, 0}}));
  EXPECT_THAT(ranks_of(scores, {2, 2, 2}), ElementsAre(1, kMissed, 3));
  EXPECT_THAT(best_of(scores, 3)[1], ElementsAre(0, 1, 3));
}

TEST(ScoredItem, KeepsItsScoreAndItem) {
  for (const float score : {kRemovedScore, -2.5F, 0.0F, 1e-40F, 3.0F}) {
    EXPECT_EQ(ScoredItem::of(score, 77).score(), score);
    EXPECT_EQ(ScoredItem::of(score, INT32_MAX).item(), INT32_MAX);
  }
  EXPECT_EQ(ScoredItem::of(-0.0F, 1).order, ScoredItem::of(0.0F, 1).order);
  EXPECT_TRUE(std::isnan(ScoredItem::of(-NAN, 1).score()));
}

}  // namespace
}  // namespace hastu::ops
