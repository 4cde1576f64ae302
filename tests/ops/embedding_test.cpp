#include "ops/embedding.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "ops/buffers.h"
#include "support/fixtures.h"

namespace hastu::ops {
namespace {

using namespace test;

class Embed : public OnDevice {
 protected:
  // With one term, a row is an item. With two, it is a sum of either feature's rows or of zeros,
  // and the second feature's rows are found through their slots.
  void expect_plain_formula(int terms_per_row, bool with_ages) const {
    constexpr int kRows = 301, kTokens = kRows - 9, kValues = 13, kWidth = 56, kStream = 3;
    constexpr float kScale = 7.07F, kRate = 0.25F;
    const std::vector<int32_t> numbers{4, 4, 0, 12, 7, 1, 1, 9, 3, 2, 11, 4, 5};
    std::vector<Term> terms;
    std::vector<int32_t> positions, ages;
    std::vector<RandomKey> keys;
    for (int row = 0; row < kRows; ++row) {
      const RandomKey key = keys.emplace_back(row);
      for (int term = 0; term < terms_per_row; ++term) {
        const auto feature = static_cast<int32_t>(key.below(10 + term, terms_per_row));
        const bool zeros = terms_per_row > 1 && key.below(20 + term, 4) == 0;
        terms.push_back(
            {feature, zeros ? kNoItem : static_cast<int32_t>(key.below(term, kValues))});
      }
      if (row >= kTokens) terms[row * terms_per_row] = {kNoItem, kNoItem};
      positions.push_back(row % kValues);
      ages.push_back(kAgeBuckets - 1 - row % 5 * 512);
    }
    enum Table { kItems, kActions, kPositions, kAges };
    const std::array values{random_values(kValues * kWidth, 1), random_values(kValues * kWidth, 4),
                            random_values(kValues * kWidth, 2),
                            random_values(kAgeBuckets * kWidth, 5)};
    const auto dx = random_values(kRows * kWidth, 3);

    // The gradients are added to what is there, here the tables themselves.
    std::vector<float> x(dx.size());
    std::array sums = values;
    const Dropout on_host(kRate, Tensor(keys.data(), DType::kI64, {kRows}), kStream);
    for (int row = 0; row < kTokens; ++row) {
      const auto add = [&](int table, int entry, float scale) {
        for (int column = 0; column < kWidth; ++column) {
          const float factor = scale * on_host.factors(keys[row], column / 8 * 8)[column % 8];
          x[row * kWidth + column] += factor * values[table][entry * kWidth + column];
          sums[table][entry * kWidth + column] += factor * dx[row * kWidth + column];
        }
      };
      for (const auto [feature, entry] : std::span(&terms[row * terms_per_row], terms_per_row)) {
        if (entry != kNoItem) add(feature, feature == kActions ? numbers[entry] : entry, kScale);
      }
      add(kPositions, positions[row], 1);
      if (with_ages) add(kAges, ages[row], 1);
    }

    Arena arena(device());
    const DType type = device().activation_type();
    std::array<Tensor, 4> tables;
    std::ranges::transform(values, tables.begin(), [&](const std::vector<float>& table) {
      return floats_on(arena, DType::kF32, {std::ssize(table) / kWidth, kWidth}, table);
    });
    const std::vector<FeatureRows> features{
        {tables[kItems].data<float>(), tables[kItems].data<float>()},
        {tables[kActions].data<float>(), tables[kActions].data<float>(), array_on(arena, numbers)}};
    const Embedding embedding{
        .terms = array_on(arena, terms),
        .terms_per_row = terms_per_row,
        .features = array_on(arena, features),
        .scale = kScale,
        .positions = array_on(arena, positions),
        .ages = with_ages ? array_on(arena, ages) : nullptr,
        .dropout = {kRate, Tensor(array_on(arena, keys), DType::kI64, {kRows}), kStream}};
    const PositionTables position_tables{tables[kPositions], with_ages ? tables[kAges] : Tensor()};
    const Tensor out = poisoned(arena, type, {kRows, kWidth});
    embed(device(), embedding, position_tables, out);
    embed_backward(device(), embedding, floats_on(arena, type, {kRows, kWidth}, dx),
                   position_tables);

    expect_close(device(), out, x, "the output");
    expect_close(device(), tables[kItems], sums[kItems], "the items' gradient");
    expect_close(device(), tables[kActions], sums[kActions], "the actions' gradient");
    expect_close(device(), tables[kPositions], sums[kPositions], "the positions' gradient");
    expect_close(device(), tables[kAges], sums[kAges], "the ages' gradient");
  }
};
INSTANTIATE_TEST_SUITE_P(, Embed, kEachDevice, path_name);

TEST_P(Embed, BothDirectionsMatchThePlainFormula) {
  expect_plain_formula(1, /*with_ages=*/false);
}

TEST_P(Embed, SumsTermsAndAges) {
  expect_plain_formula(2, /*with_ages=*/true);
}

}  // namespace
}  // namespace hastu::ops
