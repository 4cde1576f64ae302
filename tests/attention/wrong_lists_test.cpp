// A GPU call cannot check offsets, counts or page IDs. Wrong ones may give any results, but nothing
// outside the outputs may be written.
#include "attention/against_oracle.h"

namespace hastu::test {
namespace {

const std::vector<int> kTrueLengths{65, 200, 0, 130};

class WrongLists : public OnDevice {
 protected:
  // Spoils each list in turn, in several ways. PlacedBatch::run() checks the guards.
  void expect_contained(const BatchSpec& spec) {
    PlacedBatch placed(device(), Batch(spec));
    placed.allow_scratch();
    const attention::Problem& problem = placed.problem;
    for (const auto& [name, list] : {std::pair{"query_offsets", problem.query_offsets},
                                     {"key_offsets", problem.key_offsets},
                                     {"contexts", problem.contexts},
                                     {"targets", problem.targets},
                                     {"key_intervals", problem.key_intervals},
                                     {"page_offsets", problem.cache.page_offsets},
                                     {"page_ids", problem.cache.page_ids}}) {
      if (!list.present()) continue;
      const std::vector<int32_t> right = download<int32_t>(device(), list);
      for (const auto& [even, odd] : kWrongValues) {
        SCOPED_TRACE(std::string(name) + " alternate between " + std::to_string(even) + " and " +
                     std::to_string(odd) + " in " + describe(spec));
        std::vector<int32_t> wrong(right.size());
        for (size_t index = 0; index < wrong.size(); ++index)
          wrong[index] = index % 2 == 0 ? even : odd;
        upload(device(), wrong, list);
        placed.run();
      }
      upload(device(), right, list);
    }
    // And nothing of it lingers.
    Results found = placed.run();
    Reference& reference = Reference::of(spec);
    found.dposition = reference.exact().dposition;  // these accumulate
    found.dtime = reference.exact().dtime;
    reference.expect_matches(device(), found);
  }

  // They make spans that are empty, that fall, that overlap, that exceed the declared maximum, and
  // that leave the tensors.
  static constexpr std::array<std::pair<int32_t, int32_t>, 5> kWrongValues{
      {{0, 0}, {0, 395}, {390, 3}, {-70, 1000}, {INT32_MIN, INT32_MAX}}};
};
INSTANTIATE_TEST_SUITE_P(, WrongLists, ::testing::Values("sm80", "sm90"), path_name);

TEST_P(WrongLists, UnderContextsAndTargets) {
  expect_contained(
      {.key_lengths = kTrueLengths, .contexts = {1, 3, 0, 2}, .targets = {5, 70, 0, 1}});
}

TEST_P(WrongLists, AmongTinySequences) {
  expect_contained({.key_lengths = {9, 40, 0, 17}, .targets = {5, 7, 0, 1}});
  expect_contained(
      {.key_lengths = {9, 40, 0, 17}, .time_buckets = 129, .dense_bias = {.planes = 2}});
}

TEST_P(WrongLists, WhereGradientsAreStored) {
  expect_contained({.key_lengths = kTrueLengths, .head_dim = 256, .targets = {5, 70, 0, 1}});
}

TEST_P(WrongLists, UnderKeyIntervalsAndTheRelativeBias) {
  expect_contained({.key_lengths = kTrueLengths,
                    .head_dim = 32,
                    .window_right = -1,
                    .interval_bounds = 3,
                    .position_reach = 199,
                    .time_buckets = 129});
}

TEST_P(WrongLists, UnderADenseBias) {
  for (const int planes : {1, 2}) {
    expect_contained(
        {.key_lengths = kTrueLengths, .head_dim = 32, .dense_bias = {.planes = planes}});
  }
}

TEST_P(WrongLists, UnderACache) {
  expect_contained({.key_lengths = kTrueLengths,
                    .query_lengths = {65, 100, 0, 1},
                    .targets = {5, 70, 0, 1},
                    .page_size = 32});
  expect_contained({.key_lengths = kTrueLengths,
                    .targets = {5, 70, 0, 1},
                    .position_reach = 199,
                    .time_buckets = 129,
                    .page_size = 32});
}

}  // namespace
}  // namespace hastu::test
