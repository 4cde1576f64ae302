#include "ops/embedding_bag.h"

#include <vector>

#include "ops/buffers.h"

namespace hastu::test {
namespace {

using EmbeddingBag = OnDevice;
INSTANTIATE_TEST_SUITE_P(, EmbeddingBag, kEachDevice, path_name);

TEST_P(EmbeddingBag, AgreesWithPlainLoops) {
  constexpr int64_t kItems = 90, kTerms = 12, kWidth = 24, kStep = 5;
  const RandomKey key(3);
  std::vector<int64_t> offsets{0};
  std::vector<ops::BagEntry> entries;
  std::vector<uint8_t> is_new;
  for (int item = 0; item < kItems; ++item) {
    for (int entry = 0; entry < item % 7; ++entry) {
      entries.push_back({static_cast<int32_t>(key.below(entries.size(), kTerms)),
                         key.uniform(item + entry) - 0.5F});
    }
    offsets.push_back(std::ssize(entries));
    is_new.push_back(item % 11 == 0 ? 1 : 0);
  }
  const std::vector<int32_t> list{4, -1, 89, 4, 0, 33, 20, 13};
  const std::vector<float> table = random_values(kTerms * kWidth, 1);
  const std::vector<float> own = random_values(kItems * kWidth, 2);
  const ops::IdDropout on_host{0.3F, key, &kStep, is_new.data()};

  for (const bool listed : {false, true}) {
    const int64_t rows = listed ? std::ssize(list) : kItems;
    const std::vector<float> gradient = random_values(rows * kWidth, 3);
    std::vector<float> sums(rows * kWidth), own_gradient = gradient, table_gradient(table.size());
    int dropped = 0;
    for (int64_t at = 0; at < rows * kWidth; ++at) {
      const int64_t item = listed ? list[at / kWidth] : at / kWidth;
      if (item < 0) continue;
      const bool drops = on_host.drops(item);
      dropped += drops ? 1 : 0;
      sums[at] = drops ? 0 : own[item * kWidth + at % kWidth];
      if (drops) own_gradient[at] = 0;
      for (int64_t entry = offsets[item]; entry < offsets[item + 1]; ++entry) {
        const auto [term, weight] = entries[entry];
        sums[at] += weight * table[term * kWidth + at % kWidth];
        table_gradient[term * kWidth + at % kWidth] += weight * gradient[at];
      }
    }
    if (!listed) {
      EXPECT_NEAR(static_cast<double>(dropped) / (kItems * kWidth), 0.37, 0.15);
    }

    Arena arena(device());
    const ops::BaggedItems items{
        {array_on(arena, offsets), array_on(arena, entries)},
        listed ? array_on(arena, list) : nullptr,
        {0.3F, key, array_on(arena, std::vector{kStep}), array_on(arena, is_new)}};
    const Tensor out = poisoned(arena, DType::kF32, {rows, kWidth});
    ops::sum_bags(device(), items,
                  floats_on(arena, device().activation_type(), {kTerms, kWidth}, table),
                  floats_on(arena, DType::kF32, {kItems, kWidth}, own), out);
    expect_close(device(), out, sums, "the sums");
    const Tensor of_rows = floats_on(arena, DType::kF32, {rows, kWidth}, gradient);
    const Tensor of_table = arena.zeros(DType::kF32, {kTerms, kWidth});
    ops::sum_bags_backward(device(), items, of_rows, of_table);
    expect_close(device(), of_rows, own_gradient, "the own rows' gradient");
    expect_close(device(), of_table, table_gradient, "the table's gradient");
  }
}

}  // namespace
}  // namespace hastu::test
