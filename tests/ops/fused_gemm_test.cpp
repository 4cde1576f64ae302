#include "ops/gemm/fused_gemm.h"
#include "core/build_switches.h"

#include <algorithm>
#include <cmath>

#include "core/memory.h"
#include "ops/activation.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

// Quarters up to 2, so that fp32 sums of their products are exact in any order.
std::vector<float> quarters(int count, uint64_t seed) {
  std::vector<float> values = random_values(count, seed, 2);
  for (float& value : values) value = std::clamp(std::round(value), -8.0F, 8.0F) / 4;
  return values;
}

enum class Epilogue { kSilu, kBiasedSilu, kResidual, kResidualInPlace };

// Every output has a row more than the GEMM writes.
void run_and_check(const Device& device, DType type, int rows, int columns, int depth,
                   Epilogue epilogue) {
  SCOPED_TRACE(::testing::Message() << rows << " x " << columns << " x " << depth << ", epilogue "
                                    << static_cast<int>(epilogue));
  const bool residual = epilogue >= Epilogue::kResidual, biased = epilogue == Epilogue::kBiasedSilu;
  const std::vector<float> input = quarters(rows * depth, 1);
  const std::vector<float> weight = quarters(depth * columns, 2);
  const std::vector<float> bias = quarters(columns, 3);
  const std::vector<float> before = quarters((rows + 1) * columns, 4);
  std::vector<float> sums = before;
  for (int row = 0; row < rows; ++row) {
    float* const sum = &sums[size_t{1} * row * columns];
    for (int column = 0; column < columns && !residual; ++column) {
      sum[column] = biased ? bias[column] : 0;
    }
    for (int step = 0; step < depth; ++step) {
      for (int column = 0; column < columns; ++column) {
        sum[column] += input[row * depth + step] * weight[step * columns + column];
      }
    }
  }

  Arena arena(device);
  const auto place = [&](const Shape& shape, const std::vector<float>& values) {
    const Tensor tensor = arena.zeros(type, shape);
    upload_floats(device, values, tensor);
    return tensor;
  };
  const auto expect_equal = [&](const Tensor& got, const Tensor& expected) {
    EXPECT_EQ(max_difference(download_floats(device, got), download_floats(device, expected)), 0);
  };
  const Shape taller{rows + 1, columns};
  const Tensor x = place({rows, depth}, input), w = place({depth, columns}, weight);
  const Tensor linear = place(taller, before), other = place(taller, before);
  const Tensor rounded_sums = place(taller, sums);
  if constexpr (kWithSm90) {
    if (residual) {
      if (epilogue == Epilogue::kResidual) device.zero(linear.rows(rows));
      const Tensor& addend = epilogue == Epilogue::kResidual ? other : linear;
      ops::sm90::residual_gemm(device, {x, w, addend.rows(rows), linear.rows(rows)});
    } else {
      ops::sm90::silu_gemm(device, {x, w, biased ? place({columns}, bias) : Tensor(),
                                    linear.rows(rows), other.rows(rows)});
      const Tensor activated = place(taller, before);
      ops::activate(device, ops::Activation::kSilu, rounded_sums.rows(rows), activated.rows(rows));
      expect_equal(other, activated);
      const Tensor alone = place(taller, before);
      ops::sm90::silu_gemm(
          device, {x, w, biased ? place({columns}, bias) : Tensor(), {}, alone.rows(rows)});
      expect_equal(alone, activated);
    }
  }
  expect_equal(linear, rounded_sums);
}

using FusedGemm = OnDevice;
INSTANTIATE_TEST_SUITE_P(, FusedGemm, ::testing::Values("sm90"), path_name);

TEST_P(FusedGemm, HasTheBitsOfExactSumsAndASeparateSiluAtEveryEdge) {
  using enum Epilogue;
  for (const DType type : {DType::kBF16, DType::kF16}) {
    for (const Epilogue epilogue : {kSilu, kBiasedSilu, kResidual, kResidualInPlace}) {
      run_and_check(device(), type, 1, 8, 8, epilogue);
      run_and_check(device(), type, 256, 256, 64, epilogue);
      run_and_check(device(), type, 257, 264, 136, epilogue);
      run_and_check(device(), type, 130, 328, 1032, epilogue);
      run_and_check(device(), type, 260, 4616, 8, epilogue);
    }
  }
}

TEST_P(FusedGemm, HoldsEachTileThroughTheNext) {
  const int rows = device().gpu().multiprocessors * 128 + 5;
  run_and_check(device(), DType::kBF16, rows, 328, 56, Epilogue::kBiasedSilu);
  run_and_check(device(), DType::kBF16, rows, 264, 56, Epilogue::kResidual);
  run_and_check(device(), DType::kF16, rows, 264, 328, Epilogue::kSilu);
  run_and_check(device(), DType::kF16, rows, 264, 328, Epilogue::kResidualInPlace);
}

TEST_P(FusedGemm, LeavesOutOnlyWholePanelsOfUnreadColumns) {
  constexpr int kColumns = 800;
  Arena arena(device());
  const auto zeros = [&](const Shape& shape) { return arena.zeros(DType::kBF16, shape); };
  const Tensor bias = zeros({kColumns}), linear = zeros({1, kColumns}), out = zeros({1, kColumns});
  const std::vector<float> large(kColumns, 32);  // its own SiLU
  upload_floats(device(), large, bias);
  if constexpr (kWithSm90) {
    ops::sm90::silu_gemm(device(), {zeros({1, 8}), zeros({8, kColumns}), bias, linear, out,
                                    ops::ColumnStripes{.period = 416, .count = 104}});
  }
  std::vector<float> expected = large;
  for (const int first : {0, 448}) std::fill_n(expected.begin() + first, 64, 0);
  EXPECT_EQ(download_floats(device(), linear), large);
  EXPECT_EQ(download_floats(device(), out), expected);
}

}  // namespace
}  // namespace hastu::test
