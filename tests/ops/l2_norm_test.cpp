#include "ops/norm/l2_norm.h"

#include <algorithm>

#include "ops/buffers.h"

namespace hastu::ops {
namespace {

using namespace test;

using L2Norm = OnDevice;
INSTANTIATE_TEST_SUITE_P(, L2Norm, kEachDevice, path_name);

TEST_P(L2Norm, BothDirectionsMatchThePlainFormula) {
  constexpr int kRows = 67;
  for (const int width : {8, 56, 200}) {
    const auto x = random_values(kRows * width, 1), dy = random_values(kRows * width, 2);
    std::vector<float> y(x.size()), dx(x.size());
    for (size_t first = 0; first < x.size(); first += width) {
      double squares = 0, along = 0;
      for (size_t at = first; at < first + width; ++at) squares += x[at] * x[at];
      for (size_t at = first; at < first + width; ++at) y[at] = x[at] / std::sqrt(squares);
      for (size_t at = first; at < first + width; ++at) along += y[at] * dy[at];
      for (size_t at = first; at < first + width; ++at) {
        dx[at] = (dy[at] - along * y[at]) / std::sqrt(squares);
      }
    }
    for (const DType type : {DType::kF32, device().activation_type()}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << " of width " << width);
      Arena arena(device());
      const Tensor input = floats_on(arena, type, {kRows, width}, x);
      const Tensor out = poisoned(arena, device().activation_type(), input.shape());
      const Tensor gradient = floats_on(arena, type, input.shape(), dy);
      l2_normalize(device(), input, out);
      l2_normalize_backward(device(), input, gradient, gradient);
      expect_close(device(), out, y, "the output");
      expect_close(device(), gradient, dx, "the gradient");

      l2_normalize(device(), input, out.rows(2), array_on<int32_t>(arena, {kRows - 1, -1}));
      std::vector<float> picked(y.end() - width, y.end());
      picked.resize(2 * width);
      expect_close(device(), out.rows(2), picked, "the last row, and none");

      l2_normalize_backward(device(), input.rows(2), floats_on(arena, type, input.shape(), dy),
                            gradient.rows(2), array_on<int32_t>(arena, {0, -1}));
      std::fill(std::copy_n(dx.begin(), width, picked.begin()), picked.end(), 0.0F);
      expect_close(device(), gradient.rows(2), picked, "the gradients of a used and an unused row");
    }
  }
}

TEST_P(L2Norm, ZeroStaysZeroAndAnOverflowIsNotANumber) {
  std::vector<float> x(16);
  x[8] = 1e30F;
  Arena arena(device());
  const Tensor input = floats_on(arena, DType::kF32, {2, 8}, x);
  const Tensor out = arena.zeros(device().activation_type(), {2, 8});
  const Tensor gradient = arena.zeros(DType::kF32, {1, 8});
  l2_normalize(device(), input, out);
  l2_normalize_backward(device(), input.rows(1), gradient, gradient);
  EXPECT_EQ(max_abs(download_floats(device(), out.rows(1))), 0);
  EXPECT_EQ(max_abs(download_floats(device(), gradient)), 0);
  EXPECT_TRUE(std::isnan(download_floats(device(), out)[8]));
}

}  // namespace
}  // namespace hastu::ops
