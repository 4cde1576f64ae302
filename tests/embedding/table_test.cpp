#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"
#include "embedding/rig.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::test {
namespace {

using namespace embedding;
using Floats = std::vector<float>;

using DynamicTable = OnDevice;
INSTANTIATE_TEST_SUITE_P(, DynamicTable, kEachDevice, path_name);

KeyVector keys_of(TableRig& rig) {
  return rig.table().export_snapshot().keys;
}

TEST_P(DynamicTable, HoldsItsCapacityOfAnyKeys) {
  using Limits = std::numeric_limits<int64_t>;
  const KeyVector keys{Limits::min(), -2, -1, 0, 1, int64_t{1} << 32, Limits::max()};
  TableRig rig(device(), {.width = 3, .capacity = 7});
  const Floats rows = rig.look_up(keys);
  EXPECT_EQ(rig.look_up(keys), rows);
  EXPECT_EQ(keys_of(rig), keys);
  EXPECT_EQ(rig.table().counts().inserted, 7);
  EXPECT_EQ(rig.table().counts().evicted, 0);
  EXPECT_GT(max_abs(rows), 0.01);
  EXPECT_LE(max_abs(rows), 0.02);
}

TEST_P(DynamicTable, EvictsTheLeastRecentOrFrequentKeyOutsideTheBatch) {
  for (const Eviction eviction : {Eviction::kLru, Eviction::kLfu}) {
    TableRig rig(device(), {.width = 1, .capacity = 3, .eviction = eviction});
    for (const KeyVector& keys : {KeyVector{1}, {2, 2, 2}, {3, 3}, {4, 1}}) rig.look_up(keys);
    EXPECT_EQ(keys_of(rig), (KeyVector{1, eviction == Eviction::kLru ? 3 : 2, 4}));
  }
}

TEST_P(DynamicTable, OverflowsInTheOrderOfFirstOccurrence) {
  TableRig rig(device(), {.width = 1, .capacity = 3});
  rig.look_up({1, 2});
  const Floats rows = rig.train({9, 8, 7, 7, 6, 2});
  EXPECT_EQ(keys_of(rig), (KeyVector{2, 8, 9}));
  EXPECT_EQ(Floats(&rows[2], &rows[5]), Floats(3));
  const Counts counts = rig.table().counts();
  EXPECT_EQ((KeyVector{counts.size, counts.inserted, counts.evicted, counts.overflowed}),
            (KeyVector{3, 4, 1, 2}));
}

TEST_P(DynamicTable, AdmitsAKeyAtItsThreshold) {
  TableRig rig(device(), {.width = 1, .capacity = 4, .admission_threshold = 3});
  const Floats rows = rig.train({5, 6, 6, 6, 5});
  EXPECT_EQ(rows[0], 0);
  EXPECT_NE(rows[1], 0);
  EXPECT_EQ(keys_of(rig), KeyVector{6});
  TableRig eager(device(), {.width = 1, .capacity = 4});
  EXPECT_EQ(rig.look_up({5}), eager.look_up({5}));
  EXPECT_EQ(rig.table().export_snapshot().frequencies, (KeyVector{3, 3}));
}

TEST_P(DynamicTable, KeepsTablesOfWidths6And16Apart) {
  const TableConfig configs[] = {{.width = 6, .capacity = 50}, {.width = 16, .capacity = 50}};
  TableRig together[] = {{device(), configs[0]}, {device(), configs[1]}};
  for (int step = 0; step < 3; ++step) {
    for (TableRig& rig : together) rig.look_up(skewed_keys(40, 99, step));
    for (TableRig& rig : together) {
      rig.update(gradient_values(40 * rig.table().config().width, step));
    }
  }
  for (TableRig& rig : together) {
    TableRig alone(device(), rig.table().config());
    for (int step = 0; step < 3; ++step) alone.train(skewed_keys(40, 99, step), step);
    EXPECT_TRUE(rig.table().export_snapshot() == alone.table().export_snapshot());
  }
}

TEST_P(DynamicTable, TakesEmptyBatchesUnknownKeysAndEmptySnapshots) {
  TableRig rig(device(), {.width = 2, .capacity = 4}, 2);
  EXPECT_TRUE(rig.table().export_snapshot() == Snapshot());
  rig.prefetch({});
  rig.prefetch({3});
  EXPECT_EQ(rig.train({}), Floats());
  EXPECT_EQ(rig.look_up({3, 4}, Access::kEvaluation), Floats(4));
  rig.train({3});
  rig.table().import_snapshot({});
  EXPECT_TRUE(rig.table().export_snapshot() == Snapshot());
}

TEST_P(DynamicTable, ChangesNothingInEvaluationOrASkippedUpdate) {
  TableRig rig(device(), {.width = 2, .capacity = 4, .admission_threshold = 2});
  rig.train({1, 1, 2});
  rig.look_up({1});
  const Snapshot before = rig.table().export_snapshot();
  rig.update(Floats(2, NAN), {.learning_rate = 1, .skipped = 1});
  const Floats rows = rig.look_up({1, 2, 3, 3}, Access::kEvaluation);
  EXPECT_EQ(rows, (Floats{before.rows[0], before.rows[1], 0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(rig.table().export_snapshot() == before);
}

TEST_P(DynamicTable, GivesAReusedSlotAFreshCountAndState) {
  for (const Optimizer optimizer : {Optimizer::kAdam, Optimizer::kRowwiseAdagrad}) {
    TableRig rig(device(), {.width = 4, .capacity = 1, .optimizer = optimizer});
    const Floats initial = rig.train({1, 1, 1});
    rig.train({2, 2});
    rig.look_up({1});
    const Snapshot snapshot = rig.table().export_snapshot();
    EXPECT_EQ(snapshot.frequencies, KeyVector{1});
    EXPECT_EQ(snapshot.rows, Floats(&initial[0], &initial[4]));
    const bool adam = optimizer == Optimizer::kAdam;
    EXPECT_EQ(snapshot.first_moments, Floats(adam ? 4 : 0));
    EXPECT_EQ(snapshot.second_moments, Floats(adam ? 4 : 0));
    EXPECT_EQ(snapshot.square_sums, Floats(adam ? 0 : 1));
  }
}

TEST_P(DynamicTable, UpdatesAKeyOnceWithTheSumOfItsGradients) {
  TableRig rig(
      device(),
      {.width = 1, .capacity = 2, .initial_bound = 0, .optimizer = Optimizer::kRowwiseAdagrad});
  rig.look_up({7, 7, 7, 7, 7});
  rig.update({1, 2, 3, 4, 6}, {0.5F});
  const Snapshot snapshot = rig.table().export_snapshot();
  EXPECT_EQ(snapshot.frequencies, KeyVector{5});
  EXPECT_EQ(snapshot.square_sums, Floats{256});
  EXPECT_EQ(snapshot.rows, Floats{-0.5F});
}

TEST_P(DynamicTable, LeavesEvictedKeysOutOfALateUpdate) {
  const TableConfig config{
      .width = 1, .capacity = 2, .initial_bound = 0, .optimizer = Optimizer::kSgd};
  TableRig rig(device(), config);
  Arena arena(device());
  Found early(arena, config, 2);
  rig.table().find({rig.upload_keys({1, 2})}, Access::kTraining, early);
  for (const KeyVector& keys : {KeyVector{2, 3}, {3, 1}}) rig.look_up(keys);
  rig.table().update(early, rig.upload_rows({10, 20}), rig.upload_control({1}));
  EXPECT_EQ(rig.look_up({1, 3}), (Floats{-10, 0}));
}

// As the model does: a count on the device, a strided matrix, and one graph for every batch.
TEST_P(DynamicTable, ReplaysDistinctRowsInAGraph) {
  const int64_t most = device().is_cuda() ? 5000 : 200;
  for (const int width : {3, 4}) {
    const TableConfig config{.width = width, .capacity = most / 5};
    TableRig rig(device(), config, most / 10, most);
    TableRig expected(Device::cpu(), config, std::nullopt, most);
    Arena arena(device());
    const Tensor keys = arena.zeros(DType::kI64, {most});
    const Tensor count = arena.zeros(DType::kI32, {1});
    const Tensor matrix = arena.zeros(DType::kF32, {most, 8});
    const ops::UpdateControl* control = rig.upload_control({0.5F});
    const auto step = device().capture([&] {
      rig.table().find({keys, count.data<int32_t>()}, Access::kTraining, rig.found());
      rig.table().read_distinct(rig.found(), matrix);
      rig.table().update_distinct(rig.found(), matrix, control);  // the rows are the gradients
    });

    for (const int64_t real : {most / 2, int64_t{0}, most, most / 3}) {
      KeyVector batch = skewed_keys(most, 3 * most, real);
      rig.prefetch(batch);
      upload(device(), batch, keys);
      upload(device(), std::vector{static_cast<int32_t>(real)}, count);
      upload(device(), Floats(most * 8, 9), matrix);
      step();

      batch.resize(real);
      const Floats rows = expected.look_up(batch);
      KeyVector distinct;
      std::vector<int32_t> numbers(real);
      Floats expected_matrix(most * 8, 9);
      Floats gradients(rows.size());
      for (int64_t at = 0; at < real; ++at) {
        numbers[at] = std::ranges::find(distinct, batch[at]) - distinct.begin();
        if (numbers[at] < std::ssize(distinct)) continue;
        distinct.push_back(batch[at]);
        std::copy_n(&rows[at * width], width, &expected_matrix[numbers[at] * 8]);
        std::copy_n(&rows[at * width], width, &gradients[at * width]);
      }
      expected.update(gradients);

      const auto integers = [&](const int32_t* values, int64_t size) {
        return download<int32_t>(device(), {const_cast<int32_t*>(values), DType::kI32, {size}});
      };
      EXPECT_EQ(integers(rig.found().numbers(), real), numbers);
      EXPECT_EQ(integers(rig.found().distinct_count(), 1)[0], std::ssize(distinct));
      EXPECT_EQ(download<float>(device(), matrix), expected_matrix);
    }
    EXPECT_TRUE(rig.table().export_snapshot() == expected.table().export_snapshot());
  }
}

TEST_P(DynamicTable, KeepsEveryValueOf300KeysBehind128Lines) {
  const TableConfig config{.width = 8, .capacity = 300};
  for (const int64_t lines : {0, 128}) {
    TableRig rig(device(), config, lines);
    TableRig expected(device(), config);
    for (int step = 0; step < 30; ++step) {
      rig.prefetch(key_range((step + 1) % 10 * 30, 30));
      const KeyVector keys = key_range(step % 10 * 30, 30);
      ASSERT_EQ(rig.train(keys, step), expected.train(keys, step));
    }
    EXPECT_TRUE(rig.table().export_snapshot() == expected.table().export_snapshot());
  }
}

TEST_P(DynamicTable, HasPrefetchedAndFrequentKeysOnTheDevice) {
  TableRig rig(device(), {.width = 4, .capacity = 1000}, 200);
  rig.look_up(key_range(0, 1000));
  const auto batch_of = [](int step) {
    KeyVector keys = key_range(200 + 30 * step, 30);
    keys.insert(keys.end(), {998, 999, 999});
    return keys;
  };
  EXPECT_EQ(rig.table().count_in_host_memory(batch_of(0)), 33);
  for (int step = 0; step < 20; ++step) {
    rig.prefetch(batch_of(step + 1));
    EXPECT_TRUE(step < 3 || rig.table().count_in_host_memory(batch_of(step)) == 0) << step;
    rig.train(batch_of(step));
  }
  rig.table().import_snapshot(rig.table().export_snapshot());
  EXPECT_EQ(rig.table().count_in_host_memory({998, 999}), 0);
}

TEST_P(DynamicTable, SpendsItsGpuBudgetOnRowsAndState) {
  TableRig rig(device(), {.width = 5, .capacity = 100, .gpu_bytes = 40 * 5 * 3 * sizeof(float)});
  rig.look_up(key_range(0, 100));
  EXPECT_EQ(rig.table().count_in_host_memory(key_range(0, 100)), device().is_cuda() ? 60 : 0);
}

TEST_P(DynamicTable, NamesWhatIsWrong) {
  const auto refused = [&](const TableConfig& config) {
    return message_of([&] { const Table table(device(), config); });
  };
  EXPECT_EQ(refused({.width = 1}), "a table's capacity must be from 1 to 2000000000, got 0");
  EXPECT_EQ(refused({.width = 1, .capacity = 1, .beta2 = 1}),
            "a table's beta2 must be 0 or more and under 1, got 1");
  EXPECT_EQ(refused({.width = 1, .capacity = 1, .gpu_bytes = -1}),
            "a table's gpu_bytes must be 0 or more, got -1");
  EXPECT_THROW(Table(device(), {.width = 1 << 20, .capacity = 1 << 30}), OutOfMemory);
  EXPECT_THROW(Table(device(), {.width = 1 << 20, .capacity = 1 << 30}, 0), OutOfMemory);

  TableRig rig(device(), {.width = 2, .capacity = 4});
  Arena arena(device());
  Found small(arena, rig.table().config(), 1);
  const Keys two{rig.upload_keys({1, 2})};
  EXPECT_EQ(message_of([&] { rig.table().find(two, Access::kTraining, small); }),
            "there is room for 1 keys, got 2");
  rig.look_up({1, 2}, Access::kEvaluation);
  EXPECT_EQ(message_of([&] { rig.update(Floats(2)); }),
            "gradients must be F32 [2 or more, 2 or more] with adjacent columns, got F32 [1, 2]");
  EXPECT_EQ(message_of([&] { rig.update(Floats(4)); }),
            "keys that were found for evaluation cannot be updated");
  rig.look_up({1, 2});
  rig.table().import_snapshot({});
  EXPECT_EQ(message_of([&] { rig.update(Floats(4)); }),
            "these keys were not found in this table, or it has been loaded since");
}

}  // namespace
}  // namespace hastu::test
