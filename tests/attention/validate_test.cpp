// A bad argument is refused before any work, by a message that names it.
#include <gmock/gmock.h>

#include <cmath>

#include "attention/harness.h"
#include "core/error.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using Change = std::function<void(PlacedBatch&)>;

const BatchSpec kPlain{.key_lengths = {5, 3},
                       .query_lengths = {5, 2},
                       .head_dim = 16,
                       .contexts = {1, 1},
                       .targets = {2, 1},
                       .position_reach = 4,
                       .time_buckets = 10,
                       .dense_bias = {.planes = 1}};
const BatchSpec kListed{.key_lengths = {5, 3}, .window_right = -1, .interval_bounds = 3};
const BatchSpec kPaged{.key_lengths = {40, 3},
                       .query_lengths = {5, 2},
                       .head_dim = 16,
                       .targets = {2, 1},
                       .page_size = 32};

void expect_refused(const Device& device, const BatchSpec& spec, const std::string& message,
                    const Change& change) {
  PlacedBatch placed(device, Batch(spec));
  change(placed);
  EXPECT_THAT([&] { placed.run(); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(message)));
}

class AttentionArguments : public OnDevice {
 protected:
  void expect(const std::string& message, const Change& change) {
    expect_refused(device(), spec, message, change);
  }

  BatchSpec spec = kPlain;
};
INSTANTIATE_TEST_SUITE_P(, AttentionArguments, kEachDevice, path_name);

TEST_P(AttentionArguments, Tensors) {
  expect("q is missing", [](auto& call) { call.problem.q = {}; });
  expect("q must be ", [](auto& call) { call.problem.q = call.problem.key_offsets; });
  expect("got I32", [](auto& call) { call.problem.k = call.problem.key_offsets; });
  expect("v must have shape [8, 2, 16], got [7, 2, 16]",
         [](auto& call) { call.problem.v = call.problem.q; });
  expect("out must have shape [7, 2, 16], got [6, 2, 16]",
         [](auto& call) { call.out = call.out.rows(6); });
  expect("the heads of k must divide the 1 of q, got 2",
         [](auto& call) { call.problem.q = call.problem.q.slice(1, 0, 1); });
  expect("dk is missing", [](auto& call) { call.gradients.dk = {}; });
  expect("key_offsets must have 3 entries, got 2",
         [](auto& call) { call.problem.key_offsets = call.problem.targets; });
}

TEST_P(AttentionArguments, Settings) {
  expect("need the causal window (-1, 0), got (3, 0)",
         [](auto& call) { call.problem.mask.window_left = 3; });
  expect("global queries need a window (left, 0), got (-1, 2)",
         [](auto& call) { call.problem.mask = {.window_right = 2, .global_keys = 0}; });
  expect("query_step must be 1 or 2, got 3", [](auto& call) { call.problem.mask.query_step = 3; });
  expect("a query_step of 2 goes with no", [](auto& call) { call.problem.mask.query_step = 2; });
  expect("target_group_size must be at least 1, got 0",
         [](auto& call) { call.problem.mask.target_group_size = 0; });
  expect("max_key_length (5), got 6", [](auto& call) { call.problem.max_query_length = 6; });
  expect("alpha must be finite, got nan", [](auto& call) { call.problem.alpha = NAN; });
  expect("divisor must be positive and finite, got -1",
         [](auto& call) { call.problem.divisor = -1; });
}

TEST_P(AttentionArguments, Bias) {
  expect("position_table must have an odd number of entries, got 10",
         [](auto& call) { call.problem.bias.position_table = call.problem.bias.time_table; });
  expect("key_times is missing", [](auto& call) { call.problem.bias.key_times = {}; });
  expect("the gradient of time_table is missing",
         [](auto& call) { call.gradients.time_table = {}; });
  expect("the problem has no such table", [](auto& call) { call.problem.bias.time_table = {}; });
}

TEST_P(AttentionArguments, DenseBias) {
  expect("dense_bias must have shape [2, 2 or 1, N, N] with N at least 5, got [2, 1, 4, 4]",
         [](auto& call) {
           call.problem.dense_bias = call.problem.dense_bias.slice(2, 0, 4).slice(3, 0, 4);
         });
  expect("got [1, 1, 5, 5]",
         [](auto& call) { call.problem.dense_bias = call.problem.dense_bias.rows(1); });
  expect("the problem has no dense_bias", [](auto& call) { call.problem.dense_bias = {}; });
  expect("the gradient of dense_bias must have shape [2, 1, 5, 5], got [1, 1, 5, 5]",
         [](auto& call) { call.gradients.dense_bias = call.gradients.dense_bias.rows(1); });
}

TEST_P(AttentionArguments, KeyIntervals) {
  spec = kListed;
  expect("key_intervals must have shape [an odd number, 8 or more], got [2, 11]",
         [](auto& call) { call.problem.key_intervals = call.problem.key_intervals.rows(2); });
  expect("got [3, 7]", [](auto& call) {
    call.problem.key_intervals = call.problem.key_intervals.slice(1, 0, 7);
  });
  expect("key_intervals needs the window (-1, -1), got (-1, 0)",
         [](auto& call) { call.problem.mask.window_right = 0; });
}

TEST_P(AttentionArguments, Cache) {
  spec = kPaged;
  const auto reshape = [](const Shape& shape) {
    return [=](auto& call) { call.problem.cache.pages = call.problem.cache.pages.reshape(shape); };
  };
  expect("the page size of cache must be a positive multiple of 32, got 16",
         reshape({12, 2, 16, 2, 16}));
  expect("cache.pages must have shape [6, 2, 32, 2, 16], got [6, 2, 32, 1, 32]",
         reshape({6, 2, 32, 1, 32}));
  expect("cache.pages is missing", [](auto& call) { call.problem.cache.pages = {}; });
  expect("page_ids is missing", [](auto& call) { call.problem.cache.page_ids = {}; });
  expect("k must have shape [7, 2, 16]",
         [](auto& call) { call.problem.k = call.problem.k.rows(6); });
  expect("cache cannot be combined with key_intervals", [](auto& call) {
    call.problem.targets = {};
    call.problem.mask.window_right = -1;
    call.problem.key_intervals = Tensor(call.out.data(), DType::kI32, {1, 7});
  });
  EXPECT_THAT(
      [&] { PlacedBatch(device(), Batch(spec)).backward(); },
      ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("no backward pass with cache")));
}

TEST_P(AttentionArguments, WhatOnlyAGpuNeeds) {
  if (!device().is_cuda()) GTEST_SKIP() << "the CPU needs none of this";
  expect("a multiple of 8 and at most 256, got 12",
         [](auto& call) { call.problem.q = call.problem.q.slice(2, 0, 12); });
  expect("q must be aligned to 16 bytes",
         [](auto& call) { call.problem.q = call.problem.q.slice(2, 1, 8); });
  expect("bytes, got 1", [](auto& call) { call.schedule = call.schedule.rows(1); });
}

TEST(AttentionSequences, AreCheckedOnTheCpu) {
  using attention::Problem;
  const auto expect = [](const std::string& message, Tensor Problem::*list, int index, int value) {
    expect_refused(Device::cpu(), kPlain, message,
                   [&](PlacedBatch& call) { (call.problem.*list).data<int32_t>()[index] = value; });
  };
  expect("key_offsets must start at 0, got 1", &Problem::key_offsets, 0, 1);
  expect("query_offsets falls from 5 to 4 at sequence 1", &Problem::query_offsets, 2, 4);
  expect("sequence 0 has key length 6, but max_key_length is 5", &Problem::key_offsets, 1, 6);
  expect("key_offsets ends at 9, but there are 8 key rows", &Problem::key_offsets, 2, 9);
  expect("sequence 0 has 5 queries but only 4 keys", &Problem::key_offsets, 1, 4);
  expect("targets is 4 for sequence 1, but its length is 3", &Problem::targets, 1, 4);
  expect("contexts is -1 for sequence 0, but its length is 5", &Problem::contexts, 0, -1);
  expect_refused(
      Device::cpu(), kPlain, "used_keys is 5 for sequence 1, but it has 3 rows",
      [](PlacedBatch& call) { call.problem.used_keys = call.problem.key_offsets.rows(2); });
}

TEST(AttentionPages, AreCheckedOnTheCpu) {
  using attention::PagedCache;
  const auto expect = [](const std::string& message, Tensor PagedCache::*list, int index,
                         int value) {
    expect_refused(Device::cpu(), kPaged, message, [&](PlacedBatch& call) {
      (call.problem.cache.*list).data<int32_t>()[index] = value;
    });
  };
  expect("page_offsets falls from 2 to 1 at sequence 1", &PagedCache::page_offsets, 2, 1);
  expect("page_offsets ends at 4", &PagedCache::page_offsets, 2, 4);
  expect("sequence 0 has 38 cached tokens, but page_offsets gives it 1 pages of 32",
         &PagedCache::page_offsets, 1, 1);
  expect("page_ids[2] is 6, but cache has 6 pages", &PagedCache::page_ids, 2, 6);
  expect("page_ids[0] is -1", &PagedCache::page_ids, 0, -1);
  expect_refused(Device::cpu(), kPaged, "sequence 1 has 3 targets and 2 queries",
                 [](PlacedBatch& call) { call.problem.targets.data<int32_t>()[1] = 3; });
}

}  // namespace
}  // namespace hastu::test
