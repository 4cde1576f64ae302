// Seeded random combinations of shapes, types, layouts, masks and biases.
#include "attention/against_oracle.h"
#include "core/random.h"

namespace hastu::test {
namespace {

constexpr int kSweepSeeds = 100;

class RandomSpec {
 public:
  explicit RandomSpec(int seed) : key_(seed) {
    choose_shape();
    const bool paged = one_in(5);
    if (paged) spec.page_size = 32 * between(1, 2);
    choose_mask(paged);
    choose_bias();
    layout = one_in(3) ? Layout::kFused : Layout::kPacked;
  }

  BatchSpec spec;
  Layout layout;

 private:
  int between(int low, int high) {
    return low + static_cast<int>(key_.below(draws_++, high - low + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  std::vector<int> up_to(const std::vector<int>& limits) {
    return random_up_to(limits, key_.bits(draws_++));
  }

  // A GPU's tolerance is the largest of many rounding errors, so there are never few pairs.
  void choose_shape() {
    const bool tiny = one_in(5);
    spec.key_lengths = spec.query_lengths =
        up_to(tiny ? std::vector(between(20, 40), 24) : std::vector(between(1, 4), 200));
    if (one_in(2)) spec.query_lengths = up_to(spec.key_lengths);
    const int large = between(0, static_cast<int>(spec.key_lengths.size()) - 1);
    spec.key_lengths[large] += tiny ? 40 : 64;
    spec.query_lengths[large] += tiny ? 40 : 64;
    spec.heads = between(1, 3);
    if (one_in(5)) spec.key_heads = 1;
    spec.head_dim = one_in(2) ? 32 << between(0, 3) : 8 * between(1, 16 * between(1, 2));
    spec.divisor = static_cast<float>(between(1, 2000));
    spec.spare_rows = one_in(3) ? between(1, 100) : 0;
    spec.fp16 = one_in(2);
  }

  void choose_mask(bool paged) {
    if (!paged && one_in(4)) {
      spec.window_right = -1;
      spec.interval_bounds = 2 * between(0, 3) + 1;
    } else if (one_in(3)) {
      spec.window_left = one_in(3) ? -1 : between(16, 150);
      spec.window_right = one_in(3) ? -1 : between(0, 150);
    } else {
      if (one_in(2)) spec.contexts = up_to(spec.key_lengths);
      if (one_in(2)) spec.targets = up_to(paged ? spec.query_lengths : spec.key_lengths);
      spec.target_group_size = between(1, 5);
      if (!one_in(3)) return;
      spec.window_left = between(8, 80);
      (one_in(2) ? spec.global_keys : spec.global_queries) = between(0, 70);
    }
  }

  void choose_bias() {
    if (one_in(4)) spec.position_reach = between(40, 300);
    if (one_in(4)) spec.time_buckets = between(60, 129);
    if (!one_in(3)) return;
    spec.dense_bias = {.planes = one_in(2) ? 1 : spec.heads,
                       .extra_size = between(0, 9),
                       .row_padding = between(0, 9),
                       .gradient = !one_in(4),
                       .nan_where_unused = one_in(2)};
  }

  RandomKey key_;
  uint64_t draws_ = 0;
};

using AttentionSweep = OnDevice;
INSTANTIATE_TEST_SUITE_P(, AttentionSweep, kEachTiling, path_name);

TEST_P(AttentionSweep, ManyRandomProblems) {
  for (int seed = 0; seed < kSweepSeeds; ++seed) {
    const RandomSpec random(seed);
    SCOPED_TRACE("seed " + std::to_string(seed));
    expect_matches_oracle(device(), random.spec, random.layout);
  }
}

}  // namespace
}  // namespace hastu::test
