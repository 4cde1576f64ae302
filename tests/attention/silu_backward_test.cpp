// The fused SiLU backward, against the plain backward pass times SiLU's derivative.
#include <cmath>

#include "attention/against_oracle.h"

namespace hastu::test {
namespace {

using FusedSiluBackward = OnDevice;
INSTANTIATE_TEST_SUITE_P(, FusedSiluBackward, ::testing::Values("sm90"), path_name);

std::vector<float> times_derivative(std::vector<float> gradient, const std::vector<float>& inputs) {
  for (size_t index = 0; index < gradient.size(); ++index) {
    const double sigmoid = 1 / (1 + std::exp(-double{inputs[index]}));
    gradient[index] *= static_cast<float>(sigmoid * (1 + inputs[index] * (1 - sigmoid)));
  }
  return gradient;
}

std::vector<float> column_sums(const std::vector<float>& rows, int width) {
  std::vector<float> sums(width);
  for (size_t index = 0; index < rows.size(); ++index) sums[index % width] += rows[index];
  return sums;
}

void expect_fused_like_plain(const Device& device, const Batch& batch, bool with_scratch) {
  PlacedBatch placed(device, batch);
  if (with_scratch) placed.allow_scratch();
  ASSERT_TRUE(attention::can_fuse_silu_backward(device, placed.problem));
  const Results plain = placed.run();

  // Any numbers can stand for the inputs of the SiLU.
  Arena arena(device);
  const auto before = [&](const Tensor& values) {
    return attention::Preactivation{values,
                                    arena.zeros(DType::kF32, {batch.heads, batch.head_dim})};
  };
  attention::Gradients& gradients = placed.gradients;
  gradients.before_q = before(placed.problem.q);
  gradients.before_k = before(placed.problem.k);
  gradients.before_v = before(placed.problem.v);
  placed.load(batch);
  const Results fused = placed.run();

  const auto expect = [&](const std::vector<float>& found, const std::vector<float>& wanted,
                          const attention::Preactivation& input) {
    constexpr double kOneRounding = 0x1p-8;
    EXPECT_LE(max_difference(found, wanted), 2 * kOneRounding * max_abs(wanted));
    const std::vector<float> sums = column_sums(wanted, batch.row_width());
    EXPECT_LE(max_difference(download<float>(device, input.bias_gradient), sums),
              kOneRounding * max_abs(sums));
  };
  expect(fused.dq, times_derivative(plain.dq, batch.q), gradients.before_q);
  expect(fused.dk, times_derivative(plain.dk, batch.k), gradients.before_k);
  expect(fused.dv, times_derivative(plain.dv, batch.v), gradients.before_v);
}

TEST_P(FusedSiluBackward, AtEachHeadDimension) {
  for (const int head_dim : {72, 96, 128, 160, 176, 192, 256}) {
    SCOPED_TRACE(head_dim);
    const Batch batch({.key_lengths = kFewEdges, .head_dim = head_dim});
    for (const bool with_scratch : {false, true}) {
      expect_fused_like_plain(device(), batch, with_scratch);
    }
  }
}

}  // namespace
}  // namespace hastu::test
