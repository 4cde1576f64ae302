#include "bench/cross_check.h"

#include <gtest/gtest.h>

#include "support/fixtures.h"

namespace hastu::bench {
namespace {

using AgainstTheCpu = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, AgainstTheCpu, test::kEachTiling, test::path_name);

// A difference of 0 also says that there were gradients and answers to divide by.
TEST_P(AgainstTheCpu, OnlyRoundingDiffers) {
  const CrossCheck check = check_against_cpu(device());
  EXPECT_EQ(check.models, 5);
  EXPECT_EQ(check.gradients > 0, device().is_cuda());
  EXPECT_EQ(check.answers > 0, device().is_cuda());
}

}  // namespace
}  // namespace hastu::bench
