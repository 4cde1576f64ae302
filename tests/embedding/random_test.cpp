// Seeded random work, against the plain model and against other tables.
#include <algorithm>

#include "core/random.h"
#include "embedding/map_table.h"
#include "embedding/rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using namespace embedding;

using RandomWork = OnDevice;
INSTANTIATE_TEST_SUITE_P(, RandomWork, kEachDevice, path_name);
using LargeBatches = OnDevice;
INSTANTIATE_TEST_SUITE_P(, LargeBatches, kEachDevice, path_name);

double error_of(const std::vector<float>& values, const std::vector<float>& expected) {
  return max_difference(values, expected) / std::max(max_abs(expected), 1e-3);
}

// Floats to rounding, and all else exactly.
void expect_alike(Snapshot actual, const Snapshot& expected) {
  for (const auto list : {&Snapshot::rows, &Snapshot::first_moments, &Snapshot::second_moments,
                          &Snapshot::square_sums}) {
    EXPECT_LT(error_of(actual.*list, expected.*list), 1e-5);
    actual.*list = expected.*list;
  }
  EXPECT_EQ(actual.keys, expected.keys);
  EXPECT_TRUE(actual == expected);
}

TEST_P(RandomWork, FollowsThePlainModel) {
  for (uint64_t seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey draws(seed);
    const TableConfig config{.width = std::array{1, 3, 4, 8, 6}[seed % 5],
                             .capacity = std::array{1, 2, 7, 40, 150, 300}[draws.below(0, 6)],
                             .eviction = static_cast<Eviction>(seed % 2),
                             .admission_threshold = std::array{1, 1, 2, 3}[draws.below(1, 4)],
                             .counter_capacity = 1 + draws.below(2, 200),
                             .seed = seed,
                             .optimizer = static_cast<Optimizer>(seed % 3),
                             .epsilon = 1e-2F};  // a smaller one magnifies rounding
    const auto make_rig = [&](const RandomKey& key) {
      return TableRig(device(), config, key.below(0, 2 * config.capacity));
    };
    const auto batch_of = [&](int step) {
      const RandomKey key = draws.child(step);
      KeyVector keys = skewed_keys(key.below(0, step % 16 == 0 ? 600 : 30), 3000, key.bits(1));
      for (int64_t& id : keys) id = (id + step / 8) * -0x100000001;
      return keys;
    };

    TableRig rig = make_rig(draws.child(-1));
    MapTable model(config);
    for (int step = 0; step < 100; ++step) {
      const RandomKey key = draws.child(step);
      const KeyVector keys = batch_of(step);
      if (key.below(2, 4) > 0) rig.prefetch(batch_of(step + 1));
      const Access access = key.below(3, 8) == 0 ? Access::kEvaluation : Access::kTraining;
      ASSERT_LT(error_of(rig.look_up(keys, access), model.look_up(keys, access)), 1e-5) << step;
      if (access == Access::kEvaluation) continue;

      const std::vector<float> gradients = gradient_values(keys.size() * config.width, key.bits(4));
      const ops::UpdateControl control{0.1F, step % 2 == 0 ? 1 : 0.25F, key.below(5, 10) == 0};
      rig.update(gradients, control);
      model.update(keys, gradients, control);
      if (key.below(6, 50) == 0) {
        const Snapshot saved = rig.table().export_snapshot();
        rig = make_rig(key.child(7));
        rig.table().import_snapshot(saved);
      }
    }
    expect_alike(rig.table().export_snapshot(), model.snapshot());
  }
}

// Ranks with several digits, and shortlists that serve many batches.
TEST_P(RandomWork, EvictsExactlyOverALongRun) {
  for (const Eviction eviction : {Eviction::kLru, Eviction::kLfu}) {
    const TableConfig config{
        .width = 1, .capacity = 500, .eviction = eviction, .optimizer = Optimizer::kSgd};
    TableRig rig(device(), config);
    MapTable model(config);
    for (int step = 0; step < 700; ++step) {
      KeyVector keys = skewed_keys(12, 20'000, step);
      if (step < 3) keys.insert(keys.end(), 300 + step, step);
      rig.look_up(keys);
      model.look_up(keys, Access::kTraining);
    }
    EXPECT_GT(rig.table().counts().evicted, 1000);
    expect_alike(rig.table().export_snapshot(), model.snapshot());
  }
}

TEST_P(LargeBatches, SumKeysOfEveryLengthAroundARun) {
  KeyVector keys;
  for (const int count : {1, 127, 128, 129, 255, 256, 257, 2, 130, 131, 384, 5000, 140}) {
    keys.insert(keys.end(), count, count);
  }
  for (size_t index = 0; index < keys.size(); index += 3) {
    std::swap(keys[index], keys[RandomKey(1).below(index, keys.size())]);
  }
  for (const int width : {5, 132}) {
    const TableConfig config{.width = width, .capacity = 16, .optimizer = Optimizer::kSgd};
    TableRig rig(device(), config, std::nullopt, std::ssize(keys));
    MapTable model(config);
    const std::vector<float> gradients = gradient_values(keys.size() * width, 1);
    rig.look_up(keys);
    model.look_up(keys, Access::kTraining);
    rig.update(gradients, {1});
    model.update(keys, gradients, {1});
    expect_alike(rig.table().export_snapshot(), model.snapshot());
  }
}

// On a GPU these batches take many blocks. The CPU has one tier, and checks its own two.
TEST_P(LargeBatches, GiveTheCpusBitsUnderAnyBudget) {
  const int64_t count = device().is_cuda() ? 150'000 : 3000;
  for (int variant = 0; variant < 6; ++variant) {
    SCOPED_TRACE(variant);
    const TableConfig config{.width = std::array{8, 7, device().is_cuda() ? 132 : 12}[variant / 2],
                             .capacity = variant == 5 ? count / 20 : 2 * count / 3,
                             .eviction = static_cast<Eviction>(variant % 2),
                             .admission_threshold = variant == 3 || variant == 4 ? 2 : 1,
                             .counter_capacity = count,
                             .optimizer = static_cast<Optimizer>(variant % 3)};
    const auto batch_of = [&](int step) {
      return skewed_keys(step < 4 ? count : count / 25 + step, 100 * count, step);
    };
    TableRig expected(Device::cpu(), config, std::nullopt, count);
    TableRig whole(device(), config, std::nullopt, count);
    TableRig tiered(device(), config, config.capacity / 3, count);
    for (int step = 0; step < 10; ++step) {
      const KeyVector keys = batch_of(step);
      const std::vector<float> rows = expected.train(keys, step);
      ASSERT_TRUE(whole.train(keys, step) == rows) << step;
      tiered.prefetch(batch_of(step + 1));
      ASSERT_TRUE(tiered.train(keys, step) == rows) << step;
    }
    const Snapshot snapshot = expected.table().export_snapshot();
    EXPECT_TRUE(whole.table().export_snapshot() == snapshot);
    EXPECT_TRUE(tiered.table().export_snapshot() == snapshot);
    EXPECT_TRUE(snapshot.evicted > 0 || config.admission_threshold > 1);
  }
}

}  // namespace
}  // namespace hastu::test
