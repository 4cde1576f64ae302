#include "infer/score/sharded_search.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/error.h"

namespace hastu::infer {

ShardedSearch::ShardedSearch(Arena& arena, std::unique_ptr<ops::Search> own,
                             parallel::HostCommunicator& replicas, int32_t items)
    : device_(arena.device()),
      own_(std::move(own)),
      replicas_(replicas),
      first_(ops::Shard{replicas.rank(), replicas.size()}.first_of(items)),
      count_(ops::Shard{replicas.rank(), replicas.size()}.size_of(items)),
      bitmap_(arena.zeros(DType::kI32, {ceil_div(count_, 32)})) {}

std::vector<ops::Found> ShardedSearch::find(std::span<const ops::SearchQuery> queries,
                                            bool with_priors) {
  std::vector<ops::Found> found = own_->find(own_queries(queries), with_priors);
  std::vector<float> scores;          // each from one replica, and 0 from the others
  std::vector<ops::ScoredItem> best;  // `top` for each query, filled up with the order 0
  for (size_t user = 0; user < queries.size(); ++user) {
    const float* score = found[user].scores.data();
    for (const int32_t item : queries[user].candidates) {
      scores.push_back(holds(std::max(item, 0)) ? *score : 0);
      ++score;
    }
    for (const ops::ScoredItem own : found[user].best) {
      best.push_back(ops::ScoredItem::of(own.score(), first_ + own.item()));
    }
    best.resize(best.size() + queries[user].top - found[user].best.size());
  }
  replicas_.all_reduce({scores.data(), DType::kF32, {std::ssize(scores)}});
  const std::vector<ops::ScoredItem> all = replicas_.all_gather(best);

  auto next_score = scores.begin();
  size_t first = 0;
  for (size_t user = 0; user < queries.size(); first += queries[user++].top) {
    for (float& score : found[user].scores) score = *next_score++;
    std::vector<ops::ScoredItem>& merged = found[user].best;
    merged.clear();
    for (int replica = 0; replica < replicas_.size(); ++replica) {
      std::ranges::copy_if(std::span(all).subspan(replica * best.size() + first, queries[user].top),
                           std::back_inserter(merged), &ops::ScoredItem::order);
    }
    ops::keep_best(merged, queries[user].top);
    std::ranges::sort(merged, std::greater(), &ops::ScoredItem::order);
  }
  return found;
}

std::vector<int32_t> ShardedSearch::count_reaching(std::span<const ops::SearchQuery> queries,
                                                   std::span<const ops::Threshold> thresholds,
                                                   int depth) {
  std::vector<int32_t> counts = own_->count_reaching(own_queries(queries), thresholds, depth);
  replicas_.all_reduce({counts.data(), DType::kI32, {std::ssize(counts)}});
  return counts;
}

std::vector<ops::SearchQuery> ShardedSearch::own_queries(
    std::span<const ops::SearchQuery> queries) {
  const uint32_t* allowed = queries.empty() ? nullptr : own_bitmap(queries.front().allowed);
  excluded_.assign(queries.size(), {});
  candidates_.assign(queries.size(), {});
  std::vector<ops::SearchQuery> own;
  for (size_t user = 0; user < queries.size(); ++user) {
    const ops::SearchQuery& query = queries[user];
    if (query.allowed != queries.front().allowed)
      throw Error("a sharded search takes one filter a call");
    for (const int32_t item : query.excluded) {
      if (holds(item)) excluded_[user].push_back(item - first_);
    }
    for (const int32_t item : query.candidates) {
      candidates_[user].push_back(holds(item) ? item - first_ : ops::kNoItem);
    }
    own.push_back({std::min(query.top, count_), excluded_[user], allowed, candidates_[user]});
  }
  return own;
}

// A shard need not begin at a whole word.
const uint32_t* ShardedSearch::own_bitmap(const uint32_t* whole) {
  if (whole == nullptr) return nullptr;
  const int shift = first_ % 32;
  std::vector<uint32_t> words = download<uint32_t>(
      device_,
      {const_cast<uint32_t*>(whole) + first_ / 32, DType::kI32, {ceil_div(shift + count_, 32)}});
  words.push_back(0);
  for (size_t word = 0; word + 1 < words.size(); ++word) {
    words[word] = static_cast<uint32_t>((uint64_t{words[word + 1]} << 32 | words[word]) >> shift);
  }
  words.resize(bitmap_.size(0));
  upload(device_, words, bitmap_);
  return bitmap_.data<uint32_t>();
}

}  // namespace hastu::infer
