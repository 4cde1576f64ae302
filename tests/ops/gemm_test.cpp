#include "ops/gemm/gemm.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <bit>
#include <cmath>
#include <optional>
#include <random>

#include "core/error.h"
#include "core/portable.h"
#include "ops/plain_kernel.h"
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
  std::optional<const MicroKernel*> cpu_kernel;  // in place of the usual one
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

  const ops::Gemm usual(arena);
  const ops::Gemm gemm = usual.with_cpu_kernel(spec.cpu_kernel.value_or(usual.cpu_kernel()));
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

// The random values are exact in bf16, so a kernel of either type has to reach fp32's accuracy.
void check_every_edge(const MicroKernel* kernel) {
  std::mt19937 generator(1);
  const auto up_to = [&](int most) { return static_cast<int>(generator() % most) + 1; };
  for (int trial = 0; trial < 40; ++trial) {
    const int most_depth = trial % 4 == 0 ? 600 : 40;
    check_gemm(Device::cpu(), {.rows = up_to(30),
                               .columns = up_to(70),
                               .depth = up_to(most_depth),
                               .transpose_a = up_to(2) == 1,
                               .transpose_b = up_to(2) == 1,
                               .addend = static_cast<Addend>(trial % 3),
                               .bias = up_to(3) == 1,
                               .cpu_kernel = kernel});
  }
  check_gemm(Device::cpu(), {.rows = 261, .columns = 515, .depth = 3, .cpu_kernel = kernel});
  check_gemm(Device::cpu(), {.rows = 5, .columns = 9, .depth = 0, .cpu_kernel = kernel});
}

TEST(CpuGemm, IsRightAtEveryEdgeWithEachKindOfKernel) {
  const PlainKernel fp32(DType::kF32);
  const PlainKernel bf16(DType::kBF16);
  check_every_edge(micro_kernel(DType::kF32));
  check_every_edge(&fp32);
  check_every_edge(&bf16);
  check_every_edge(nullptr);
}

// Operands that are one of the generated functions' exact sizes, for each of those functions.
void check_every_function(const MicroKernel& kernel) {
  const PlainKernel plain(kernel.input_type());
  std::vector<uint32_t> words(size_t{MicroKernel::kMaxDepth} *
                              (MicroKernel::kMaxRows + MicroKernel::kColumns));
  const int64_t count = std::ssize(words) * kernel.values_per_word();
  write_floats(random_values(count, 1), Tensor(words.data(), kernel.input_type(), {count}));
  const uint32_t* b = &words[size_t{MicroKernel::kMaxDepth} * MicroKernel::kMaxRows];
  for (int rows = MicroKernel::kRowStep; rows <= MicroKernel::kMaxRows;
       rows += MicroKernel::kRowStep) {
    for (int depth = MicroKernel::kDepthStep; depth <= MicroKernel::kMaxDepth;
         depth += MicroKernel::kDepthStep) {
      std::vector<float> found(size_t{1} * rows * MicroKernel::kColumns, NAN);
      std::vector<float> expected = found;
      kernel.multiply(rows, depth, words.data(), b, found.data());
      plain.multiply(rows, depth, words.data(), b, expected.data());
      EXPECT_LE(max_difference(found, expected), 1e-5 * max_abs(expected))
          << rows << " rows of " << depth << " words";
    }
  }
}

TEST(CpuGemm, EveryGeneratedFp32FunctionIsRight) {
  const MicroKernel* kernel = micro_kernel(DType::kF32);
  if (kernel == nullptr) GTEST_SKIP() << "needs libxsmm and AVX2";
  check_every_function(*kernel);
}

TEST(CpuGemm, Bf16ProductsAgreeWithFp32) {
  const MicroKernel* kernel = micro_kernel(DType::kBF16);
  if (kernel == nullptr) GTEST_SKIP() << "needs libxsmm and a processor with AVX512-BF16";
  check_every_function(*kernel);
  check_every_edge(kernel);
}

TEST(CpuGemm, UsesBf16OnlyWhenAsked) {
  Arena arena(Device::cpu());
  const ops::Gemm gemm(arena);
  EXPECT_EQ(gemm.cpu_kernel(), micro_kernel(DType::kF32));
  EXPECT_EQ(gemm.with_bf16_products().cpu_kernel(), fastest_micro_kernel());
}

// A product with a depth of 1 and a factor of 1 shows the other factor as it was packed.
TEST(CpuGemm, RoundsBothOperandsToBf16AsATensorDoes) {
  std::vector<float> values{INFINITY, -INFINITY, 3.4e38F};
  for (const uint32_t bits : {0x3f808000U, 0x3f818000U, 0x3f808001U, 0xbf807fffU, 0x3fffffffU,
                              0x7f800001U, 0x7fffffffU, 0xffffffffU}) {  // ties, a carry, NaNs
    values.push_back(std::bit_cast<float>(bits));
  }
  while (values.size() < 75) values.push_back(std::sqrt(static_cast<float>(values.size())));
  const int64_t count = std::ssize(values);
  std::vector<uint16_t> rounded(count);
  write_floats(values, Tensor(rounded.data(), DType::kBF16, {count}));
  const std::vector<float> expected = read_floats(Tensor(rounded.data(), DType::kBF16, {count}));

  Arena arena(Device::cpu());
  const PlainKernel kernel(DType::kBF16);
  const ops::Gemm gemm = ops::Gemm(arena).with_cpu_kernel(&kernel);
  std::vector<float> ones(2, 1), as_a(2 * count), as_b(2 * count);
  const auto matrix = [](std::vector<float>& from, int64_t rows, int64_t columns) {
    return Tensor(from.data(), DType::kF32, {rows, columns});
  };
  gemm({.a = matrix(values, count, 1), .b = matrix(ones, 1, 2), .out = matrix(as_a, count, 2)});
  gemm({.a = matrix(ones, 2, 1), .b = matrix(values, 1, count), .out = matrix(as_b, 2, count)});
  for (int64_t index = 0; index < count; ++index) {
    EXPECT_THAT(as_a[2 * index], ::testing::NanSensitiveFloatEq(expected[index])) << index;
    EXPECT_THAT(as_b[index], ::testing::NanSensitiveFloatEq(expected[index])) << index;
  }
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
