#include <gmock/gmock.h>

#include "core/error.h"
#include "ops/norm_case.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

void check_norm(const Device& device, const NormSpec& spec) {
  SCOPED_TRACE(spec.describe());
  const double tolerance = device.is_cuda() ? 0x1p-7 : 1e-5;  // one rounding to bf16 is 2^-8
  NormCase test(device, spec);
  const Shape shape{spec.rows, test.norm.width()};
  const Tensor out = test.poisoned(shape);
  ops::norm_forward(device, test.norm, out);
  test.expect_near("out", out, test.expected_output(), tolerance);

  const std::vector<float> dout = random_values(out.elements(), 11);
  ops::norm_backward(device, test.norm, test.place(out.dtype(), shape, dout), test.gradients);
  test.expect_gradients(dout, tolerance);
}

using Norm = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Norm, kEachDevice, path_name);

TEST_P(Norm, MatchesTheFormulasWithEachOption) {
  for (int flags = 0; flags < 16; ++flags) {
    check_norm(device(), {.rows = 70,
                          .real_rows = 67,
                          .segments = 2,
                          .segment_width = 25,
                          .learned = (flags & 1) != 0,
                          .gated = (flags & 2) != 0,
                          .dropout = (flags & 4) != 0 ? 0.3F : 0,
                          .accumulate = (flags & 8) != 0});
  }
}

// From one thread a row, through part of a warp and several warps, to a whole block.
TEST_P(Norm, TakesAnyWidth) {
  for (const auto& [segments, width] :
       {std::pair{1, 3}, {1, 50}, {5, 17}, {1, 256}, {3, 100}, {8, 128}, {1, 2050}, {32, 128}}) {
    check_norm(device(), {11, 9, segments, width, true, true, 0.2F, true});
  }
}

TEST_P(Norm, TakesMoreRowsThanTheDeviceHoldsAtOnce) {
  check_norm(device(), {5003, 4700, 1, 264, true, true, 0.2F, true});
}

TEST_P(Norm, TakesNoRowsAndOnlyPadding) {
  check_norm(device(), {0, 0, 1, 50, true, true});
  check_norm(device(), {5, 0, 1, 50, true, true, 0.2F, true});
}

TEST_P(Norm, RefusesAWeightWithoutABias) {
  NormCase test(device(), {4, 4, 1, 8, true});
  test.norm.bias = {};
  const Tensor out = test.poisoned({4, 8});
  EXPECT_THAT([&] { ops::norm_forward(device(), test.norm, out); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("norm's bias must be")));
}

}  // namespace
}  // namespace hastu::test
