#include <sstream>

#include "bench/report.h"
#include "core/error.h"
#include "support/fixtures.h"

namespace hastu::bench {
namespace {

using EmbeddingBench = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, EmbeddingBench, test::kEachDevice, test::path_name);

TEST_P(EmbeddingBench, ChecksAndTimesEachOptimizer) {
  for (const char* optimizer : {"sgd", "adam", "rowwise_adagrad"}) {
    const EmbeddingTiming timing = time_embedding(
        device(), {.batch = 1500, .width = 4, .rows = 2000, .ids = 50'000, .optimizer = optimizer});
    EXPECT_LT(timing.error, 1e-5) << optimizer;
    EXPECT_GT(timing.step_seconds, 0);
    EXPECT_GT(timing.evictions_a_step, 100);
    EXPECT_LT(timing.distinct_ids, 1000);
  }
}

TEST(EmbeddingReport, GivesEachPhaseAndRefusesImpossibleCases) {
  std::ostringstream out;
  const auto report = [&](const EmbeddingCase& work) {
    report_embedding(Device::cpu(), work, Format::kJson, out);
  };
  report({.batch = 10, .width = 3, .rows = 25});
  for (const char* field : {"step_us", "find_us", "read_us", "update_us"}) {
    EXPECT_NE(out.str().find(field), std::string::npos) << field;
  }
  EXPECT_THROW(report({.batch = 26, .rows = 25}), InputError);
  EXPECT_THROW(report({.exponent = 0}), InputError);
  EXPECT_THROW(report({.optimizer = "lion"}), InputError);
  EXPECT_THROW(report({.gpu_mib = 1}), InputError);
}

}  // namespace
}  // namespace hastu::bench
