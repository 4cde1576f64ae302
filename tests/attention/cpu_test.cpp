// What only fp32 can show: exact repeatability, and gradients against finite differences.
#include <omp.h>

#include <algorithm>
#include <cmath>

#include "attention/harness.h"
#include "attention/oracle.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

Results run(const Batch& batch, Layout layout = Layout::kPacked) {
  return PlacedBatch(Device::cpu(), batch, layout).run();
}

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (size_t index = 0; index < a.size(); ++index) sum += static_cast<double>(a[index]) * b[index];
  return sum;
}

TEST(CpuAttention, GradientsMatchFiniteDifferences) {
  const Batch batch({.key_lengths = {40, 0, 140},
                     .query_lengths = {40, 0, 70},
                     .head_dim = 10,
                     .contexts = {3, 0, 80},
                     .targets = {5, 0, 20},
                     .target_group_size = 2,
                     .position_reach = 30,
                     .time_buckets = 40,
                     .dense_bias = {.planes = 1}});
  const Results found = run(batch);
  const auto expect_derivative = [&](const char* name, std::vector<float> Batch::*input,
                                     const std::vector<float>& gradient) {
    constexpr float kStep = 0.01F;
    for (const int seed : {1, 2, 3}) {
      const std::vector<float> direction = random_values(gradient.size(), seed);
      const auto loss = [&](float step) {
        Batch moved = batch;
        for (size_t index = 0; index < direction.size(); ++index) {
          (moved.*input)[index] += step * direction[index];
        }
        return dot(run(moved).out, batch.dout);
      };
      EXPECT_NEAR((loss(kStep) - loss(-kStep)) / (2 * kStep), dot(gradient, direction),
                  1e-3 * std::sqrt(dot(gradient, gradient)))
          << name;
    }
  };
  expect_derivative("q", &Batch::q, found.dq);
  expect_derivative("k", &Batch::k, found.dk);
  expect_derivative("v", &Batch::v, found.dv);
  expect_derivative("position_table", &Batch::position_table, found.dposition);
  expect_derivative("time_table", &Batch::time_table, found.dtime);
  expect_derivative("dense_bias", &Batch::bias_planes, found.dbias);
}

TEST(CpuAttention, GivesTheSameBitsForAnyNumberOfThreads) {
  const Batch batch({.key_lengths = random_lengths(150, 0, 70),
                     .head_dim = 10,
                     .position_reach = 50,
                     .time_buckets = 129,
                     .dense_bias = {.planes = 1}});
  const int usual = omp_get_max_threads();
  const Results expected = run(batch);
  for (const int threads : {1, 3, 7}) {
    omp_set_num_threads(threads);
    EXPECT_TRUE(run(batch) == expected) << threads << " threads";
  }
  omp_set_num_threads(usual);
}

TEST(CpuAttention, AUserAloneGetsTheSameBitsAsBesideALongerOne) {
  const Batch pair({.key_lengths = {45, 300}, .position_reach = 50, .time_buckets = 129});
  Batch alone = pair;
  alone.key_lengths = alone.query_lengths = {45};
  alone.key_offsets = alone.query_offsets = {0, 45};
  alone.spare_rows = 300;
  const std::vector<float> expected = run(pair).out;
  EXPECT_TRUE(
      std::equal(&expected[0], &expected[size_t{45} * pair.row_width()], run(alone).out.begin()));
}

// Or the GPU's tolerance, which is a multiple of this error, would mean nothing.
TEST(Oracle, ErrsIn16BitsByAboutOneRounding) {
  const Batch batch({.key_lengths = {130},
                     .position_reach = 50,
                     .time_buckets = 129,
                     .dense_bias = {.planes = 1}});
  const Results exact = oracle(batch, Precision::kFp64);
  for (const auto& [precision, rounding] :
       {std::pair{Precision::kBf16, 0x1p-8}, {Precision::kFp16, 0x1p-11}}) {
    const Results plain = oracle(batch, precision);
    for (const auto part : {&Results::out, &Results::dq, &Results::dk, &Results::dv,
                            &Results::dposition, &Results::dtime, &Results::dbias}) {
      const double error = max_difference(plain.*part, exact.*part) / max_abs(exact.*part);
      EXPECT_GT(error, rounding / 4);
      EXPECT_LT(error, rounding * 4);
    }
  }
}

}  // namespace
}  // namespace hastu::test
