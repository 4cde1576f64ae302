#include "ops/batch.h"

#include <gmock/gmock.h>

#include <numeric>

#include "ops/buffers.h"
#include "support/fixtures.h"

namespace hastu::ops {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using namespace test;

class BatchAssembly : public OnDevice {
 protected:
  Batch assemble(const std::vector<int32_t>& items, const std::vector<int64_t>& times,
                 const std::vector<PlacedWindow>& windows, int sequences, int rows) {
    Arena& arena = arena_.emplace(device());
    const auto integers = [&](int count) {
      return poisoned(arena, DType::kI32, {count}).data<int32_t>();
    };
    const auto keys = [&] { return poisoned(arena, DType::kI64, {rows}).data<RandomKey>(); };
    const Batch batch{.sequences = sequences,
                      .rows = rows,
                      .predictions = rows,
                      .offsets = integers(sequences + 1),
                      .contexts = integers(sequences),
                      .candidates = integers(sequences),
                      .items = integers(rows),
                      .positions = integers(rows),
                      .times = integers(rows),
                      .target_times = integers(rows),
                      .ages = integers(rows),
                      .keys = keys(),
                      .prediction_of = integers(rows),
                      .prediction_count = integers(1),
                      .predicting_rows = integers(rows),
                      .targets = integers(rows),
                      .prediction_keys = keys()};
    assemble_batch(device(),
                   {.items = array_on(arena, items),
                    .times = times.empty() ? nullptr : array_on(arena, times),
                    .windows = array_on(arena, windows),
                    .window_count = static_cast<int>(windows.size()),
                    .key = RandomKey(7)},
                   batch);
    return batch;
  }
  template <class T>
  std::vector<T> read(T* array, int count) const {
    return read_array(device(), array, count);
  }

 private:
  std::optional<Arena> arena_;
};
INSTANTIATE_TEST_SUITE_P(, BatchAssembly, kEachDevice, path_name);

TEST_P(BatchAssembly, PacksWindowsAndPadsTheRest) {
  const Batch batch = assemble({10, 11, 12, 13, 14, 15, 16}, {100, 110, 130, 160, 200, 250, 310},
                               {{4, 2, 9, 0}, {0, 3, 5, 0, 0, {2, 2, 3, 2}}}, 3, 7);
  EXPECT_THAT(read(batch.offsets, 4), ElementsAre(0, 2, 5, 5));
  EXPECT_THAT(read(batch.predicting_rows, 7), ElementsAre(0, 1, 2, 3, 4, kNoItem, kNoItem));
  EXPECT_THAT(read(batch.items, 7), ElementsAre(14, 15, 10, 11, 12, kNoItem, kNoItem));
  EXPECT_THAT(read(batch.targets, 7), ElementsAre(15, 16, 11, 12, 13, kNoItem, kNoItem));
  EXPECT_THAT(read(batch.positions, 7), ElementsAre(0, 1, 0, 1, 2, 0, 0));
  EXPECT_THAT(read(batch.times, 7), ElementsAre(-50, 0, -30, -20, 0, 0, 0));
  EXPECT_THAT(read(batch.target_times, 7), ElementsAre(0, 60, -20, 0, 30, 0, 0));
  const std::vector<RandomKey> keys = read(batch.keys, 7);
  EXPECT_EQ(keys[1].bits(0), RandomKey(7).child(9).child(1).bits(0));
  EXPECT_EQ(keys[4].bits(0), RandomKey(7).child(5).child(2).bits(0));
}

TEST_P(BatchAssembly, TimesSaturate) {
  const Batch batch = assemble({0, 1, 2, 3}, {INT64_MIN, 4, 5, INT64_MAX}, {{0, 3, 0, 0}}, 1, 3);
  EXPECT_THAT(read(batch.times, 3), ElementsAre(-INT32_MAX, -1, 0));
  EXPECT_THAT(read(batch.target_times, 3), ElementsAre(-1, 0, INT32_MAX));
}

TEST_P(BatchAssembly, LongWindowWithoutTimes) {
  std::vector<int32_t> items(701);
  std::iota(items.begin(), items.end(), 0);
  const Batch batch = assemble(items, {}, {{0, 700, 0, 0}}, 2, 2000);
  items.pop_back();
  items.resize(2000, kNoItem);
  EXPECT_EQ(read(batch.items, 2000), items);
  EXPECT_THAT(read(batch.target_times, 2000), Each(0));
}

}  // namespace
}  // namespace hastu::ops
