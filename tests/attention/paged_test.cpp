// Keys and values in a paged cache, on every path. See PagedKeys for what the cache holds.
#include "attention/against_oracle.h"
#include "attention/gpu/split_kv.h"

namespace hastu::test {
namespace {

using PagedAttention = AgainstOracle;
INSTANTIATE_TEST_SUITE_P(, PagedAttention, kEachKernel, path_name);

// Each sequence has `cached` tokens, any number of which are new, and then up to `most_targets`.
BatchSpec paged(const std::vector<int>& cached, int most_targets, int page_size) {
  BatchSpec spec{.key_lengths = cached,
                 .query_lengths = random_up_to(cached, page_size),
                 .targets = random_up_to(std::vector(cached.size(), most_targets), 1),
                 .page_size = page_size};
  for (size_t index = 0; index < cached.size(); ++index) {
    spec.key_lengths[index] += spec.targets[index];
    spec.query_lengths[index] += spec.targets[index];
  }
  return spec;
}

const std::vector<int> kPageEdges{33, 0, 1, 31, 32, 63, 64, 65, 96, 127, 128, 129, 257};

TEST_P(PagedAttention, AroundPageAndTileEdges) {
  check_every_width(paged(kPageEdges, 40, 32));
  check(paged(kPageEdges, 150, 64));
  check(paged(kPageEdges, 3, 96));
}

TEST_P(PagedAttention, WithoutTargets) {
  for (const int page_size : {32, 64}) {
    check({.key_lengths = kPageEdges, .page_size = page_size});
    check(paged(kPageEdges, 0, page_size));
  }
}

TEST_P(PagedAttention, OnlyTargetsAreQueries) {
  for (const int page_size : {32, 64}) {
    BatchSpec spec = paged(kPageEdges, 140, page_size);
    spec.query_lengths = spec.targets;
    check(spec);
  }
}

TEST_P(PagedAttention, NothingIsCached) {
  check({.key_lengths = kFewEdges, .targets = kFewEdges, .page_size = 32});
}

TEST_P(PagedAttention, InFp16WithOddHeadsInOneWideBuffer) {
  BatchSpec spec = paged({65, 0, 200}, 70, 64);
  spec.heads = 3;
  spec.spare_rows = 7;
  spec.fp16 = true;
  for (const int head_dim : {24, 56, 104, 200}) {
    spec.head_dim = head_dim;
    expect_matches_oracle(device(), spec, Layout::kFused);
  }
}

TEST_P(PagedAttention, WithTheTablesBiasAndContexts) {
  BatchSpec spec = paged(kPageEdges, 40, 32);
  spec.contexts = random_up_to(kPageEdges, 2);
  spec.position_reach = 200;
  spec.time_buckets = 129;
  check_every_width(spec);
}

TEST_P(PagedAttention, WithADenseBiasOnASplitHistory) {
  for (const int keys : {900, 901}) {
    check({.key_lengths = {keys},
           .query_lengths = {70},
           .targets = {50},
           .dense_bias = {.planes = 2, .nan_where_unused = true},
           .page_size = 64});
  }
}

TEST_P(PagedAttention, UnderWindowsAndGroupsWithFewerKeyHeads) {
  BatchSpec spec = paged({700, 33, 0, 257}, 70, 64);
  spec.heads = 4;
  spec.key_heads = 2;
  spec.window_left = 100;
  spec.global_keys = 40;
  spec.target_group_size = 3;
  check_every_width(spec);
  check({.key_lengths = kPageEdges, .window_left = 20, .window_right = 3, .page_size = 32});
}

TEST_P(PagedAttention, ManyPagesAndManyTiles) {
  check({.key_lengths = {3000, 1100},
         .query_lengths = {140, 1},
         .targets = {100, 1},
         .page_size = 32});
  check(paged(random_lengths(120, 0, 100), 10, 64));
}

TEST_P(PagedAttention, OneLongHistoryIsSplit) {
  const BatchSpec spec{
      .key_lengths = {1500}, .query_lengths = {200}, .targets = {150}, .page_size = 64};
  check_every_width(spec);
  EXPECT_EQ(PlacedBatch(device(), Batch(spec)).allow_scratch(), device().is_cuda());
}

TEST(Splits, OnlyForFewWorkTilesOnLongHistories) {
  using attention::gpu::best_splits;
  EXPECT_EQ(best_splits(12, 4352, 132), 10);
  EXPECT_EQ(best_splits(12, 100, 132), 1);
  EXPECT_EQ(best_splits(1320, 4352, 132), 1);
}

TEST_P(PagedAttention, AGpuReadsAnInvalidPageAsZeros) {
  if (!device().is_cuda()) GTEST_SKIP() << "the CPU refuses it";
  Batch batch(paged({200}, 20, 32));
  const PlacedBatch placed(device(), batch);
  std::vector<int32_t> ids = download<int32_t>(device(), placed.problem.cache.page_ids);
  ids[1] = -1;
  ids[2] = static_cast<int32_t>(placed.problem.cache.pages.size(0));
  ids[3] = INT32_MAX;
  upload(device(), ids, placed.problem.cache.page_ids);
  const int64_t page = int64_t{32} * batch.row_width();
  for (auto* rows : {&batch.k, &batch.v}) std::fill_n(rows->begin() + page, 3 * page, 0.0F);
  Reference(batch).expect_matches(device(), placed.run());
}

}  // namespace
}  // namespace hastu::test
