#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "bench/search_timing.h"
#include "support/fixtures.h"

namespace hastu::bench {
namespace {

class SearchBench : public test::OnDevice {
 protected:
  // On a GPU it has two pieces, and enough items to be held rounded.
  SearchShape shape() const {
    return {.items = device().is_cuda() ? 300'000 : 700,
            .width = 16,
            .batches = {3},
            .tops = {10},
            .shares = {1, 0.1},
            .checked = 3,
            .ranked = 5};
  }
};
INSTANTIATE_TEST_SUITE_P(, SearchBench, test::kEachDevice, test::path_name);

TEST_P(SearchBench, TimesTopsAndRanksAndChecksTheRecall) {
  std::ostringstream out;
  time_search(device(), shape(), /*json=*/true, out);
  const auto rows = nlohmann::json::parse(out.str());
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows[0]["recall"], 1);
  EXPECT_EQ(rows[1]["batch"], 5);
  EXPECT_EQ(rows[2]["allowed"], 0.1);
}

TEST_P(SearchBench, TimesWholeRequests) {
  std::ostringstream out;
  time_requests(device(), shape(), /*json=*/true, out);
  const auto rows = nlohmann::json::parse(out.str());
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_GT(rows[1]["ms"], 0);
  EXPECT_EQ(rows[1]["items"], shape().items);
}

}  // namespace
}  // namespace hastu::bench
