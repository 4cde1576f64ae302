#include "parallel/shards.h"

#include <gmock/gmock.h>

#include <numeric>

#include "core/error.h"
#include "parallel/ranks.h"
#include "parallel/sharded_lookup.h"

namespace hastu::parallel {
namespace {

using embedding::Snapshot;
using embedding::TableConfig;

// Key n has the row {n}, and was last used by batch n + 1.
Snapshot counting_table(int keys) {
  Snapshot table{.keys = std::vector<int64_t>(keys), .batches = keys, .inserted = keys};
  std::iota(table.keys.begin(), table.keys.end(), 0);
  table.rows.assign(table.keys.begin(), table.keys.end());
  table.last_uses.resize(keys);
  std::iota(table.last_uses.begin(), table.last_uses.end(), 1);
  return table;
}

TEST(Shards, ThoseOfATableThatHoldsEveryKeyLoseNone) {
  for (const int keys : {1, 5, 300, 20'000}) {
    const Snapshot whole = counting_table(keys);
    for (const int ranks : {2, 3, 64}) {
      size_t held = 0;
      for (int rank = 0; rank < ranks; ++rank) {
        const TableConfig shard = shard_config({.width = 1, .capacity = keys}, true, rank, ranks);
        held += shard_of(whole, shard, rank, ranks).keys.size();
      }
      EXPECT_EQ(held, whole.keys.size());
    }
  }
}

TEST(Shards, AFullShardKeepsTheKeysThatItWouldEvictLast) {
  const Snapshot whole = counting_table(100);
  int64_t capacity = 0, kept = 0, evicted = 0;
  for (int rank = 0; rank < 3; ++rank) {
    const TableConfig config = shard_config({.width = 1, .capacity = 100}, false, rank, 3);
    const Snapshot own = shard_of(whole, config, rank, 3);
    std::vector<int64_t> expected;
    std::ranges::copy_if(whole.keys, std::back_inserter(expected),
                         [&](int64_t key) { return owner_of(key, 3) == rank; });
    expected.erase(expected.begin(),
                   expected.end() - std::min(std::ssize(expected), config.capacity));
    EXPECT_EQ(own.keys, expected);
    EXPECT_EQ(own.rows, std::vector<float>(expected.begin(), expected.end()));
    capacity += config.capacity;
    kept += std::ssize(own.keys);
    evicted += own.evicted;
  }
  EXPECT_EQ(capacity, 100);
  EXPECT_GT(evicted, 0);
  EXPECT_EQ(kept + evicted, 100);
  EXPECT_THROW(shard_config({.width = 1, .capacity = 2}, false, 0, 3), InputError);
}

using OnRanksShards = test::OnRanks;
INSTANTIATE_TEST_SUITE_P(OnRanks, OnRanksShards, test::kEachDevice, test::path_name);

TEST_P(OnRanksShards, GatheringUndoesSharding) {
  const test::Layout layout(device(), 3, 1);
  const Snapshot whole = counting_table(200);
  const int rank = layout.world->rank(), ranks = layout.world->size();
  const TableConfig config = shard_config({.width = 1, .capacity = 200}, true, rank, ranks);
  const Snapshot gathered = test::whole_table(*layout.world, shard_of(whole, config, rank, ranks));
  EXPECT_EQ(gathered.keys.size(), rank == 0 ? 200U : 0U);
  EXPECT_TRUE(rank > 0 || gathered == whole);
}

// Every rank asks twice for each of the same keys, which all belong to the first rank: more than
// its receive buffer was planned for.
TEST_P(OnRanksShards, AKeyTravelsOnceAndCountsEveryTime) {
  constexpr int kKeys = 20;
  const test::Layout layout(device(), 4, 1);
  const int ranks = layout.world->size();
  std::vector<int64_t> keys;
  for (int64_t key = 0; keys.size() < 2 * kKeys; ++key) {
    if (owner_of(key, ranks) == 0) keys.insert(keys.end(), 2, key);
  }
  Arena arena(device());
  const TableConfig config{
      .width = 3, .capacity = 100, .initial_bound = 0, .optimizer = embedding::Optimizer::kSgd};
  embedding::Table shard(device(), config);
  embedding::Found found(arena, config, 2 * kKeys);
  ShardedLookup lookup(arena, layout.mesh, shard, 2 * kKeys, 4);
  const Tensor list = arena.zeros(DType::kI64, {2 * kKeys});
  const Tensor rows = arena.zeros(DType::kF32, {kKeys, 4});
  const Tensor control = arena.zeros(DType::kU8, {sizeof(ops::UpdateControl)});
  upload(device(), keys, list);
  upload(device(), std::vector{ops::UpdateControl{.learning_rate = 1}}, control);

  lookup.look_up({list}, embedding::Access::kTraining, found, rows);
  upload(device(), std::vector<float>(rows.elements(), 1), rows);
  lookup.update(rows, control.data<ops::UpdateControl>());
  lookup.look_up({list}, embedding::Access::kEvaluation, found, rows);

  const std::vector<float> values = download<float>(device(), rows);
  for (size_t at = 0; at < values.size(); ++at) EXPECT_EQ(values[at], at % 4 == 3 ? 0 : -ranks);
  EXPECT_EQ(shard.export_snapshot().frequencies,
            std::vector<int64_t>(layout.is_first() ? kKeys : 0, 2 * ranks));
}

}  // namespace
}  // namespace hastu::parallel
