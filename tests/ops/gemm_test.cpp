#include "ops/gemm/gemm.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <cmath>

#include "core/error.h"
#include "core/portable.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

enum class Addend { kNone, kOther, kOut };

struct GemmCase {
  int rows, columns, depth;
  bool transpose_a = false;
  bool transpose_b = false;
  Addend addend = Addend::kNone;
  bool bias = false;
  bool fp32_out = false;
};

// A matrix of random values inside a wider one.
struct Embedded {
  Embedded(Arena& arena, DType dtype, int rows, int columns, uint64_t seed)
      : stride(round_up(columns, 8) + 8),
        values(random_values(size_t{1} * rows * stride, seed)),
        whole(arena.zeros(dtype, {rows, stride})),
        view(whole.slice(1, 0, columns)) {
    upload_floats(arena.device(), values, whole);
  }
  float at(int row, int column, bool transposed = false) const {
    return transposed ? values[column * stride + row] : values[row * stride + column];
  }

  int stride;
  std::vector<float> values;
  Tensor whole, view;
};

// Returns the output with its neighbouring columns, having checked both.
std::vector<float> check_gemm(const Device& device, const GemmCase& spec) {
  SCOPED_TRACE(::testing::Message() << spec.rows << " x " << spec.columns << " x " << spec.depth
                                    << ", transposes " << spec.transpose_a << spec.transpose_b
                                    << ", addend " << static_cast<int>(spec.addend) << ", bias "
                                    << spec.bias << ", fp32 " << spec.fp32_out);
  Arena arena(device);
  const DType type = device.activation_type();
  const DType out_type = spec.fp32_out ? DType::kF32 : type;
  const auto operand = [&](int rows, int columns, bool transposed, uint64_t seed) {
    return Embedded(arena, type, transposed ? columns : rows, transposed ? rows : columns, seed);
  };
  const Embedded a = operand(spec.rows, spec.depth, spec.transpose_a, 1);
  const Embedded b = operand(spec.depth, spec.columns, spec.transpose_b, 2);
  const Embedded out(arena, out_type, spec.rows, spec.columns, 3);
  const Embedded other(arena, out_type, spec.rows, spec.columns, 4);
  const Embedded bias(arena, out_type, 1, spec.columns, 5);
  const Embedded& addend = spec.addend == Addend::kOut ? out : other;

  const ops::Gemm gemm(arena);
  device.capture([&] {
    gemm({.a = a.view,
          .transpose_a = spec.transpose_a,
          .b = b.view,
          .transpose_b = spec.transpose_b,
          .out = out.view,
          .addend = spec.addend == Addend::kNone ? Tensor() : addend.view,
          .bias = spec.bias ? bias.view.select(0, 0) : Tensor()});
  })();

  std::vector<float> expected = out.values;
  for (int row = 0; row < spec.rows; ++row) {
    for (int column = 0; column < spec.columns; ++column) {
      double sum = spec.bias ? bias.at(0, column) : 0;
      if (spec.addend != Addend::kNone) sum += addend.at(row, column);
      for (int step = 0; step < spec.depth; ++step) {
        sum += a.at(row, step, spec.transpose_a) * b.at(step, column, spec.transpose_b);
      }
      expected[row * out.stride + column] = static_cast<float>(sum);
    }
  }
  std::vector<float> got = download_floats(device, out.whole);
  // Tensor cores cut their running sums short where the CPU rounds them.
  const double fp32_error = device.is_cuda() ? 1e-4 : 1e-5;
  EXPECT_LE(max_difference(got, expected),
            (out_type == DType::kF32 ? fp32_error : 0x1p-7) * max_abs(expected));
  return got;
}

using Gemm = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Gemm, kEachDevice, path_name);

TEST_P(Gemm, TakesEachTransposeAndOutputType) {
  for (int flags = 0; flags < 8; ++flags) {
    check_gemm(device(), {.rows = 37,
                          .columns = 56,
                          .depth = 43,
                          .transpose_a = (flags & 1) != 0,
                          .transpose_b = (flags & 2) != 0,
                          .fp32_out = (flags & 4) != 0});
  }
}

TEST_P(Gemm, AddsABiasAndAResidual) {
  for (const Addend addend : {Addend::kNone, Addend::kOther, Addend::kOut}) {
    check_gemm(device(), {300, 520, 24, false, false, addend, true, false});
    check_gemm(device(), {1, 8, 8, false, true, addend, true, true});
  }
}

const GemmCase kWeightGradient{.rows = 24,
                               .columns = 72,
                               .depth = 14001,
                               .transpose_a = true,
                               .addend = Addend::kOut,
                               .fp32_out = true};

TEST_P(Gemm, AccumulatesADeepWeightGradient) {
  check_gemm(device(), kWeightGradient);
}

TEST(CpuGemm, GivesTheSameBitsOnAnyNumberOfThreads) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const std::vector<float> alone = check_gemm(Device::cpu(), kWeightGradient);
  omp_set_num_threads(3);
  EXPECT_EQ(check_gemm(Device::cpu(), kWeightGradient), alone);
  omp_set_num_threads(threads);
}

TEST_P(Gemm, NamesTheArgumentThatDoesNotFit) {
  Arena arena(device());
  const auto matrix = [&](int rows, int columns) {
    return arena.zeros(device().activation_type(), {rows, columns});
  };
  const ops::Gemm gemm(arena);
  const ops::GemmProblem problem{.a = matrix(4, 8), .b = matrix(16, 8), .out = matrix(4, 8)};
  EXPECT_THAT([&] { gemm(problem); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("GEMM's b must be")));
}

}  // namespace
}  // namespace hastu::test
