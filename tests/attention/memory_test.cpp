// What the kernels read and write, and how calls may be repeated.
#include <algorithm>
#include <cmath>

#include "attention/harness.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using attention::Direction;

const std::vector<int> kLengths{65, 30, 200, 1, 1, 129, 0, 64, 17};

const std::vector<int> kTinyLengths{9, 3, 40, 1, 1, 17, 0, 16, 5};

using AttentionMemory = OnDevice;
INSTANTIATE_TEST_SUITE_P(, AttentionMemory, kEachKernel, path_name);

// Copies the rows of every second sequence, from `first` on.
void copy_alternate(const std::vector<float>& from, std::vector<float>& to,
                    const std::vector<int32_t>& offsets, int64_t width, size_t first) {
  for (size_t sequence = first; sequence + 1 < offsets.size(); sequence += 2) {
    std::copy(from.begin() + offsets[sequence] * width,
              from.begin() + offsets[sequence + 1] * width, to.begin() + offsets[sequence] * width);
  }
}

// With NaN in every second sequence, from `first` on.
Batch spoiled(Batch batch, size_t first) {
  const int width = batch.row_width();
  const std::vector<float> nans(batch.k.size(), NAN);
  for (auto* rows : {&batch.q, &batch.dout}) {
    copy_alternate(nans, *rows, batch.query_offsets, width, first);
  }
  for (auto* rows : {&batch.k, &batch.v})
    copy_alternate(nans, *rows, batch.key_offsets, width, first);
  return batch;
}

Results with_alternate(const Results& from, Results to, const Batch& batch, size_t first) {
  const int width = batch.row_width();
  copy_alternate(from.out, to.out, batch.query_offsets, width, first);
  copy_alternate(from.dq, to.dq, batch.query_offsets, width, first);
  copy_alternate(from.dk, to.dk, batch.key_offsets, width, first);
  copy_alternate(from.dv, to.dv, batch.key_offsets, width, first);
  return to;
}

void expect_nan_stays_in_its_sequence(const Device& device, const BatchSpec& spec, size_t first) {
  Reference& reference = Reference::of(spec);
  const Batch batch = spoiled(reference.batch(), first);
  // Only the other sequences are judged.
  Results found = with_alternate(reference.exact(), PlacedBatch(device, batch).run(), batch, first);
  found.dposition = reference.exact().dposition;
  reference.expect_matches(device, found);
}

// Each odd sequence of the batch becomes the unused rows of the one before it.
void expect_unused_rows_are_zeroed(const Device& device, const BatchSpec& spec) {
  Reference& reference = Reference::of(spec);
  const Batch batch = spoiled(reference.batch(), 1);
  PlacedBatch placed(device, batch);
  Arena arena(device);
  const auto even_entries = [&](const std::vector<int32_t>& values) {
    std::vector<int32_t> kept;
    for (size_t index = 0; index < values.size(); index += 2) kept.push_back(values[index]);
    const Tensor list = arena.zeros(DType::kI32, {std::ssize(kept)});
    upload(device, kept, list);
    return list;
  };
  placed.problem.query_offsets = even_entries(batch.query_offsets);
  placed.problem.key_offsets = even_entries(batch.key_offsets);
  placed.problem.used_queries = even_entries(batch.query_lengths);
  placed.problem.used_keys = even_entries(batch.key_lengths);

  const Results found = placed.run();
  const std::vector<float> zeros(batch.k.size());
  EXPECT_TRUE(with_alternate({zeros, zeros, zeros, zeros}, found, batch, 1) == found);
  reference.expect_matches(device, with_alternate(reference.exact(), found, batch, 1));
}

TEST_P(AttentionMemory, ViewsIntoOneWideBuffer) {
  for (const int head_dim : {24, 32, 56, 64, 104, 128, 168, 256}) {
    expect_matches_oracle(device(), {.key_lengths = kLengths, .heads = 3, .head_dim = head_dim},
                          Layout::kFused);
  }
}

TEST_P(AttentionMemory, ANeighboursNanIsHarmless) {
  for (const size_t first : {0, 1}) {
    for (const int head_dim : {32, 64, 128, 256}) {
      expect_nan_stays_in_its_sequence(device(), {.key_lengths = kLengths, .head_dim = head_dim},
                                       first);
      expect_nan_stays_in_its_sequence(device(),
                                       {.key_lengths = kTinyLengths, .head_dim = head_dim}, first);
    }
    expect_nan_stays_in_its_sequence(device(),
                                     {.key_lengths = kLengths,
                                      .query_lengths = random_up_to(kLengths, 1),
                                      .window_right = -1,
                                      .position_reach = 50},
                                     first);
  }
}

TEST_P(AttentionMemory, SpareRowsOfNanBecomeZeros) {
  for (const int head_dim : {32, 56, 128, 256}) {
    expect_matches_oracle(device(),
                          {.key_lengths = kLengths, .head_dim = head_dim, .spare_rows = 1});
    expect_matches_oracle(device(),
                          {.key_lengths = kLengths,
                           .head_dim = head_dim,
                           .position_reach = 199,
                           .time_buckets = 129,
                           .spare_rows = 700},
                          Layout::kFused);
  }
}

TEST_P(AttentionMemory, UnusedRowsOfNanBecomeZeros) {
  const std::vector<int> lengths{65, 30, 200, 0, 0, 129, 1, 64};
  for (const int head_dim : {32, 128, 256}) {
    expect_unused_rows_are_zeroed(device(), {.key_lengths = lengths, .head_dim = head_dim});
  }
  expect_unused_rows_are_zeroed(
      device(),
      {.key_lengths = lengths, .query_lengths = random_up_to(lengths, 1), .spare_rows = 9});
  expect_unused_rows_are_zeroed(device(), {.key_lengths = {9, 3, 20, 0, 0, 17, 1, 4}});
}

TEST_P(AttentionMemory, EmptyBatches) {
  expect_matches_oracle(device(), {.key_lengths = {0, 0, 0}, .spare_rows = 70});
  expect_matches_oracle(device(), {.key_lengths = {5, 70}, .query_lengths = {0, 0}});
  expect_matches_oracle(device(), {.key_lengths = {0}});
  expect_matches_oracle(device(), {.spare_rows = 3});
  expect_matches_oracle(device(), {});
}

TEST_P(AttentionMemory, TheDeclaredMaximumMayBeLoose) {
  Reference& reference = Reference::of({.key_lengths = kLengths});
  PlacedBatch placed(device(), reference.batch());
  placed.problem.max_query_length = placed.problem.max_key_length = 5000;
  Arena arena(device());
  placed.schedule = arena.zeros(
      DType::kU8, {static_cast<int64_t>(attention::schedule_bytes(device(), placed.problem))});
  reference.expect_matches(device(), placed.run());
}

TEST_P(AttentionMemory, EachDirectionMayBePlannedAlone) {
  Reference& reference = Reference::of({.key_lengths = kLengths, .time_buckets = 129});
  const PlacedBatch placed(device(), reference.batch());
  placed.plan(Direction::kBackward);
  placed.backward();
  placed.plan(Direction::kForward);
  placed.forward();
  reference.expect_matches(device(), placed.results());
}

TEST_P(AttentionMemory, OnePlanServesManyCallsAndReplays) {
  Reference& reference = Reference::of({.key_lengths = random_lengths(60, 0, 300), .head_dim = 32});
  PlacedBatch placed(device(), reference.batch());
  placed.plan();
  const auto two_layers = [&] {
    placed.forward();
    placed.forward();
    placed.backward();
    placed.backward();
  };
  const auto replay = device().capture(two_layers);
  for (const auto& call : {std::function<void()>(two_layers), replay, replay}) {
    placed.load(reference.batch());
    call();
    reference.expect_matches(device(), placed.results());
  }
}

TEST_P(AttentionMemory, ACapturedPlanFollowsNewOffsets) {
  BatchSpec spec{.key_lengths = {300, 10, 190, 0}, .position_reach = 299, .time_buckets = 129};
  PlacedBatch placed(device(), Reference::of(spec).batch());
  const auto replay = device().capture([&] {
    placed.plan();
    placed.forward();
    placed.backward();
  });
  for (const std::vector<int>& lengths :
       {spec.key_lengths, {1, 65, 0, 130}, {129, 129, 129, 113}}) {
    spec.key_lengths = lengths;
    spec.spare_rows = 500 - lengths[0] - lengths[1] - lengths[2] - lengths[3];
    Reference& reference = Reference::of(spec);
    placed.load(reference.batch());
    replay();
    reference.expect_matches(device(), placed.results());
  }
}

TEST_P(AttentionMemory, TableGradientsAccumulate) {
  Reference& reference =
      Reference::of({.key_lengths = kLengths, .position_reach = 199, .time_buckets = 129});
  const PlacedBatch placed(device(), reference.batch());
  placed.run();
  Results twice = placed.run();
  for (float& value : twice.dposition) value /= 2;
  for (float& value : twice.dtime) value /= 2;
  reference.expect_matches(device(), twice);
}

TEST_P(AttentionMemory, EveryRunGivesTheSameBits) {
  const std::vector<int> lengths{300, 65, 0, 191};
  for (const BatchSpec& spec : std::vector<BatchSpec>{
           {.key_lengths = lengths, .heads = 4},
           {.key_lengths = kTinyLengths, .heads = 4, .key_heads = 2},
           {.key_lengths = lengths, .head_dim = 256, .fp16 = true},
           {.key_lengths = lengths, .window_right = -1, .interval_bounds = 3},
           {.key_lengths = lengths, .heads = 4, .position_reach = 299, .time_buckets = 129},
           {.key_lengths = lengths, .heads = 4, .head_dim = 32, .dense_bias = {.planes = 1}}}) {
    const Batch batch(spec);
    PlacedBatch placed(device(), batch);
    placed.allow_scratch();
    const Results first = placed.run();
    for (int run = 0; run < 3; ++run) {
      placed.load(batch);
      const Results again = placed.run();
      const auto same = [&](std::vector<float> Results::*part) {
        return again.*part == first.*part;
      };
      EXPECT_TRUE(same(&Results::out) && same(&Results::dq) && same(&Results::dk) &&
                  same(&Results::dv))
          << describe(spec);
      EXPECT_TRUE(same(&Results::dbias)) << describe(spec);
      if (device().is_cuda()) continue;  // it sums the tables' gradients atomically
      EXPECT_TRUE(same(&Results::dposition) && same(&Results::dtime)) << describe(spec);
    }
  }
}

// A few rows that lie far apart reach past 2^31 elements at little cost. The last quarter of the
// kernel's head is padding, so some TMA loads are clipped whole, with no memory near.
TEST_P(AttentionMemory, AsManyAsTwoBillionElements) {
  if (!device().is_cuda()) GTEST_SKIP() << "it would take 9 GB of host memory";
  Reference& reference = Reference::of({.key_lengths = {200, 70}, .heads = 1, .head_dim = 168});
  const PlacedBatch near(device(), reference.batch());
  Arena arena(device());
  const Tensor wide = arena.zeros(DType::kBF16, {270, 1, 1 << 23});
  const auto far = [&](int slot) { return wide.slice(2, slot * int64_t{256}, 168); };
  const auto copy_rows = [&](const Tensor& to, const Tensor& from) {
    for (int row = 0; row < to.size(0); ++row) {
      device().copy(to.select(0, row).data(), from.select(0, row).data(),
                    to.select(0, row).bytes());
    }
  };

  attention::Problem problem = near.problem;
  copy_rows(problem.q = far(0), near.problem.q);
  copy_rows(problem.k = far(1), near.problem.k);
  copy_rows(problem.v = far(2), near.problem.v);
  copy_rows(far(3), near.gradients.dout);
  attention::plan(device(), problem, Direction::kBoth, near.schedule);
  attention::forward(device(), problem, near.schedule, far(4));
  attention::backward(device(), problem, near.schedule, {far(3), far(5), far(6), far(7)});
  copy_rows(near.out, far(4));
  copy_rows(near.gradients.dq, far(5));
  copy_rows(near.gradients.dk, far(6));
  copy_rows(near.gradients.dv, far(7));
  reference.expect_matches(device(), near.results());
}

}  // namespace
}  // namespace hastu::test
