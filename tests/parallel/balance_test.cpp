#include "parallel/balance.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "model/shares.h"

namespace hastu::parallel {
namespace {

// The slowest rank's work over the mean.
double imbalance(std::span<const Sequence> batch, const std::vector<int>& takers, int ranks) {
  std::vector<double> work(ranks);
  for (size_t index = 0; index < batch.size(); ++index) work[takers[index]] += batch[index].cost;
  return std::ranges::max(work) * ranks / std::reduce(work.begin(), work.end());
}

void expect_to_fit(std::span<const Sequence> batch, const std::vector<int>& takers, int ranks,
                   Room room) {
  std::vector<Room> left(ranks, room);
  for (size_t index = 0; index < batch.size(); ++index) {
    ASSERT_GE(--left.at(takers[index]).sequences, 0);
    ASSERT_GE(left[takers[index]].tokens -= batch[index].tokens, 0);
  }
}

// The shape of NVIDIA's benchmark: 32 windows a rank, of up to 2,048 events with their actions.
TEST(Balance, TheSlowestOfEightRanksIsWithinThreePercentOnZipfLengths) {
  constexpr int kRanks = 8;
  constexpr int kBatch = 32 * kRanks;
  constexpr int kBatches = 200;
  const model::ModelConfig config{
      .schema = {{{"item"}, {"action", model::Scope::kEvent}}}, .max_history = 2048, .width = 1024};
  const Room room = model::room_for(config, kBatch, kRanks);
  std::vector<int> by_count(kBatch);
  for (int index = 0; index < kBatch; ++index) by_count[index] = index % kRanks;

  double worst = 0;
  double mean_by_count = 0;
  for (int step = 0; step < kBatches; ++step) {
    std::vector<Sequence> batch(kBatch);
    for (int index = 0; index < kBatch; ++index) {
      // A power law with the exponent 1.2, whose tail is cut back to the longest window.
      const double length = std::pow(1 - RandomKey(step).uniform(index), -1 / 0.2);
      batch[index] = model::cost_of(config, {.length = static_cast<int>(std::min(length, 2048.0))});
    }
    const std::vector<int> takers = balance(batch, kRanks, room);
    expect_to_fit(batch, takers, kRanks, room);
    worst = std::max(worst, imbalance(batch, takers, kRanks));
    mean_by_count += imbalance(batch, by_count, kRanks) / kBatches;
  }
  std::printf("slowest over mean: at worst %.4f; by count, on average %.4f\n", worst,
              mean_by_count);
  EXPECT_LE(worst, 1.03);
  EXPECT_GT(mean_by_count, 1.3);
}

TEST(Balance, OneLongSequenceWeighsAsMuchAsManyShortOnes) {
  const model::ModelConfig config{.width = 1};
  std::vector<Sequence> batch(5, model::cost_of(config, {.length = 500}));
  batch[2] = model::cost_of(config, {.length = 1000});
  EXPECT_EQ(balance(batch, 2, {5, 5000}), (std::vector{1, 1, 0, 1, 1}));
}

TEST(Balance, AnyBatchFitsTheRoomThatIsPlanned) {
  std::mt19937 random(1);
  const model::ModelConfig config{.max_history = 50, .width = 4};
  for (int trial = 0; trial < 2000; ++trial) {
    const int ranks = static_cast<int>(1 + random() % 9);
    const int batch_size = static_cast<int>(1 + random() % 40);
    std::vector<Sequence> batch(random() % (batch_size + 1));
    for (Sequence& sequence : batch) {
      const auto length =
          static_cast<int>(trial % 2 == 0 ? 1 + random() % 50 : 1 + random() % 2 * 49);
      sequence = model::cost_of(config, {.length = length});
    }
    const Room room = model::room_for(config, batch_size, ranks);
    expect_to_fit(batch, balance(batch, ranks, room), ranks, room);
  }
}

TEST(Balance, RunsCoverTheListInOrder) {
  const std::vector<Sequence> list{{1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 4}, {1, 2}, {1, 2}};
  EXPECT_EQ(cut_evenly(list, 3), (std::vector<size_t>{0, 4, 5, 7}));
  EXPECT_EQ(cut_evenly({}, 2), (std::vector<size_t>{0, 0, 0}));
}

}  // namespace
}  // namespace hastu::parallel
