// These also test activation.h, which the wider maps run on.

#include "ops/norm/normed_linear.h"

#include <cmath>

#include "ops/norm_case.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

enum class LinearEpilogue { kPlain, kActivated, kResidual, kResidualInPlace };

struct LinearSpec {
  int outputs;
  LinearEpilogue epilogue;
  bool bias;
  bool fp8 = false;
};

// A map on the device, with NaN in all that it writes, and 1 in all that it adds to.
struct PlacedLinear {
  PlacedLinear(NormCase& test, const LinearSpec& spec, const std::vector<float>& weight,
               const std::vector<float>& dout)
      : gemm(test.arena()), out(test.poisoned({test.norm.rows(), spec.outputs})) {
    const Shape normed{test.norm.rows(), test.norm.width()};
    const Shape weights{test.norm.width(), spec.outputs};
    op = {.norm = test.norm,
          .weight = test.place(out.dtype(), weights, weight),
          .activated = spec.epilogue == LinearEpilogue::kActivated,
          .normed = test.poisoned(normed),
          .linear = test.poisoned(out.shape())};
    gradients = {.out = test.place(out.dtype(), out.shape(), dout),
                 .normed = test.poisoned(normed),
                 .norm = test.gradients,
                 .weight = test.place(DType::kF32, weights, std::vector<float>(weight.size(), 1))};
  }

  ops::Gemm gemm;
  Tensor out;
  ops::NormedLinear op;
  ops::NormedLinearGradients gradients;
};

double relative_error(const std::vector<float>& got, const std::vector<float>& expected) {
  double errors = 0, squares = 0;
  for (size_t index = 0; index < got.size(); ++index) {
    errors += std::pow(got[index] - expected[index], 2);
    squares += std::pow(expected[index], 2);
  }
  return std::sqrt(errors / squares);
}

void check_normed_linear(const Device& device, const NormSpec& norm_spec, const LinearSpec& spec) {
  SCOPED_TRACE(::testing::Message()
               << norm_spec.describe() << "; " << spec.outputs << " outputs, epilogue "
               << static_cast<int>(spec.epilogue) << ", bias " << spec.bias);
  NormCase test(device, norm_spec);
  const int inputs = test.norm.width();
  const int outputs = spec.outputs;
  const std::vector<float> weight =
      random_values(size_t{1} * inputs * outputs, 21, 1 / std::sqrt(static_cast<float>(inputs)));
  const std::vector<float> bias = random_values(outputs, 22);
  const std::vector<float> addend = random_values(size_t{1} * norm_spec.rows * outputs, 23);
  const std::vector<float> dout = random_values(addend.size(), 24);

  PlacedLinear placed(test, spec, weight, dout);
  const DType type = test.type();
  if (spec.bias) {
    placed.op.bias = test.place(type, {outputs}, bias);
    placed.gradients.bias = test.place(DType::kF32, {outputs}, std::vector<float>(outputs, 1));
  }
  if (spec.epilogue == LinearEpilogue::kResidual ||
      spec.epilogue == LinearEpilogue::kResidualInPlace) {
    placed.op.addend = test.place(type, placed.out.shape(), addend);
    if (spec.epilogue == LinearEpilogue::kResidualInPlace) placed.out = placed.op.addend;
  }
  if (spec.fp8) {
    placed.op.fp8_scratch =
        test.arena().zeros(DType::kU8, {ops::Fp8Operands::bytes(norm_spec.rows, inputs, outputs)});
  }
  ops::normed_linear_forward(device, placed.gemm, placed.op, placed.out);
  ops::normed_linear_backward(device, placed.gemm, placed.op, placed.gradients);

  const std::vector<float> normed = test.expected_output();
  std::vector<float> out(addend.size());
  std::vector<float> dnormed(normed.size());
  std::vector<float> dweight(weight.size(), 1);
  std::vector<float> dbias(outputs, 1);
  for (int row = 0; row < norm_spec.rows; ++row) {
    for (int column = 0; column < outputs; ++column) {
      const int at = row * outputs + column;
      double sum = spec.bias ? bias[column] : 0;
      for (int step = 0; step < inputs; ++step) {
        sum += normed[row * inputs + step] * weight[step * outputs + column];
      }
      if (placed.op.addend.present()) sum += addend[at];
      const double sigmoid = placed.op.activated ? 1 / (1 + std::exp(-sum)) : 1;
      out[at] = static_cast<float>(sum * sigmoid);
      if (row >= norm_spec.real_rows) continue;
      const auto dsum = static_cast<float>(dout[at] * sigmoid * (1 + sum * (1 - sigmoid)));
      dbias[column] += dsum;
      for (int step = 0; step < inputs; ++step) {
        dweight[step * outputs + column] += normed[row * inputs + step] * dsum;
        dnormed[row * inputs + step] += weight[step * outputs + column] * dsum;
      }
    }
  }
  if (spec.fp8) {
    // Rounding both factors to e4m3 gives their product a relative error of 3.7% in the mean
    // square.
    EXPECT_LT(relative_error(download_floats(device, placed.out), out), 0.05);
    EXPECT_LT(relative_error(download_floats(device, placed.gradients.weight), dweight), 0.05);
    return;
  }
  const double four_roundings = norm_spec.fp16 ? 0x1p-9 : 0x1p-6;
  const double tolerance = device.is_cuda() ? four_roundings : 1e-5;
  test.expect_near("out", placed.out, out, tolerance);
  test.expect_near("dweight", placed.gradients.weight, dweight, tolerance);
  if (spec.bias) test.expect_near("dbias", placed.gradients.bias, dbias, tolerance);
  test.expect_gradients(dnormed, tolerance);
}

using NormedLinear = OnDevice;
INSTANTIATE_TEST_SUITE_P(, NormedLinear, kEachDevice, path_name);

// On a GPU, each of these maps is a single kernel.
TEST_P(NormedLinear, MatchesTheFormulasWhenNarrow) {
  check_normed_linear(device(), {300, 250, 1, 50, false, false, 0, true},
                      {224, LinearEpilogue::kActivated, false});
  check_normed_linear(device(), {129, 129, 1, 64, true, false, 0, true},
                      {256, LinearEpilogue::kActivated, true});
  check_normed_linear(device(), {17, 16, 1, 5, true}, {32, LinearEpilogue::kActivated, true});
  check_normed_linear(device(), {300, 257, 2, 25, false, true, 0.2F},
                      {56, LinearEpilogue::kResidual, true});
  check_normed_linear(device(), {128, 127, 2, 32, true, true, 0.2F},
                      {96, LinearEpilogue::kResidualInPlace, false});
  check_normed_linear(device(), {1, 1, 3, 7, true, true}, {64, LinearEpilogue::kPlain, true});
}

TEST_P(NormedLinear, MatchesTheFormulasWhenWide) {
  check_normed_linear(device(), {150, 131, 1, 50, false, false, 0, true},
                      {448, LinearEpilogue::kActivated, false});
  check_normed_linear(device(), {70, 70, 1, 96, true, false, 0, true},
                      {264, LinearEpilogue::kActivated, true});
  check_normed_linear(device(), {150, 131, 2, 50, false, true, 0.2F},
                      {56, LinearEpilogue::kResidual, true});
  check_normed_linear(device(), {33, 20, 4, 32, true, true},
                      {8, LinearEpilogue::kResidualInPlace, true});
  check_normed_linear(device(), {9, 9, 1, 72}, {72, LinearEpilogue::kPlain, false});
}

using GpuNormedLinear = OnDevice;
INSTANTIATE_TEST_SUITE_P(, GpuNormedLinear, kGpuOnly, path_name);

TEST_P(GpuNormedLinear, MatchesTheFormulasInFp16) {
  for (const int width : {50, 100}) {
    check_normed_linear(device(), {150, 131, 1, width, true, false, 0, true, true},
                        {224, LinearEpilogue::kActivated, true});
    check_normed_linear(device(), {150, 131, 2, width / 2, true, true, 0.2F, false, true},
                        {56, LinearEpilogue::kResidual, true});
  }
}

// On Hopper these take the GEMMs of fused_gemm.h.
TEST_P(GpuNormedLinear, MatchesTheFormulasWithATileForEachMultiprocessor) {
  const int rows = device().gpu().multiprocessors * 128 - 3;
  check_normed_linear(device(), {rows, rows - 9, 1, 72, true},
                      {248, LinearEpilogue::kActivated, true});
  check_normed_linear(device(), {rows, rows - 9, 2, 36, true, true},
                      {248, LinearEpilogue::kResidual, false});
}

TEST_P(NormedLinear, TakesNoRowsAndOnlyPadding) {
  for (const int width : {50, 100}) {
    check_normed_linear(device(), {0, 0, 1, width, true}, {64, LinearEpilogue::kActivated, true});
    check_normed_linear(device(), {16, 0, 1, width, true}, {64, LinearEpilogue::kActivated, true});
  }
}

// With the identity for both the weight and the output's gradient, the output is the normed matrix
// as the forward pass had it, and the weight's gradient is its transpose as the backward pass did.
TEST_P(NormedLinear, SeesTheSameActivationsAndDropoutInBothDirections) {
  constexpr int kSize = 64;
  std::vector<float> identity(kSize * kSize);
  for (int index = 0; index < kSize; ++index) identity[index * (kSize + 1)] = 1;
  NormCase test(device(), {kSize, kSize, 2, 29, true, true, 0.5F});
  const PlacedLinear placed(test, {kSize, LinearEpilogue::kPlain, false}, identity, identity);
  device().zero(placed.gradients.weight);
  ops::normed_linear_forward(device(), placed.gemm, placed.op, placed.out);
  ops::normed_linear_backward(device(), placed.gemm, placed.op, placed.gradients);

  const std::vector<float> out = download_floats(device(), placed.out);
  std::vector<float> transposed(out.size());
  for (size_t at = 0; at < out.size(); ++at) transposed[at % kSize * kSize + at / kSize] = out[at];
  EXPECT_GT(max_abs(out), 1);
  test.expect_near("dweight", placed.gradients.weight, transposed, 0);
}

using Fp8NormedLinear = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Fp8NormedLinear, ::testing::Values("sm90"), path_name);

TEST_P(Fp8NormedLinear, MatchesTheFormulasWithEveryEpilogue) {
  using enum LinearEpilogue;
  for (const bool bias : {false, true}) {
    for (const LinearEpilogue epilogue : {kPlain, kActivated, kResidual, kResidualInPlace}) {
      check_normed_linear(device(), {17, 16, 1, 62, true}, {32, epilogue, bias, true});
      check_normed_linear(device(), {300, 257, 2, 72, true, true, 0.2F},
                          {328, epilogue, bias, true});
      check_normed_linear(device(), {130, 130, 1, 528}, {264, epilogue, bias, true});
    }
  }
}

}  // namespace
}  // namespace hastu::test
