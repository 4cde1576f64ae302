#include "infer/pass/head.h"

#include <algorithm>

#include "infer/score/label_head.h"

namespace hastu::infer {
namespace {

// What a pass has room for, beyond the least that any one query needs.
constexpr int64_t kPassExclusions = 1 << 18;
constexpr int kPassPairs = 1 << 15;
static_assert(kPassPairs >= kMostCandidates);

class RankingHead : public Head {
 public:
  RankingHead(Arena& arena, const model::Model& model, const Buckets& buckets)
      : buckets_(buckets), head_(arena, model, buckets.largest().rows) {}

  void score(const Tensor& rows, const int32_t* predicting_rows, std::span<const Admitted> pass,
             std::vector<Scores>& results) override {
    const ops::PlacedWindow& last = pass.back().window;
    const int count = last.before.predictions + last.candidates;
    logits_.clear();
    head_.score(rows, predicting_rows, buckets_.round_rows(count), count, logits_);
    auto next = logits_.begin();
    for (const Admitted& sequence : pass) {
      const auto end = next + ptrdiff_t{sequence.window.candidates} * head_.outputs();
      results.push_back({.values = {next, end}});
      next = end;
    }
  }

 private:
  const Buckets& buckets_;
  LabelHead head_;
  std::vector<float> logits_;
};

class RetrievalHead : public Head {
 public:
  RetrievalHead(Arena& arena, const model::Model& model, const data::IdMap& items, int most_users,
                int most_top)
      : device_(arena.device()),
        most_users_(most_users),
        index_(arena, model, items, {.users = most_users, .top = most_top, .pairs = kPassPairs}) {
    index_.refresh();
  }

  size_t staging_bytes() const override {
    return most_users_ * (sizeof(int32_t) + sizeof(ops::ItemRun)) +
           most_exclusions() * sizeof(int32_t) + kPassPairs * sizeof(Pair) +
           4 * Staging::kAlignment;
  }

  size_t fitting(std::span<const Query> queries) const override {
    int64_t exclusions = 0;
    int64_t pairs = 0;
    for (size_t count = 0; count < queries.size(); ++count) {
      exclusions += std::ssize(queries[count].excluded);
      pairs += std::ssize(queries[count].candidates);
      if (exclusions > most_exclusions() || pairs > kPassPairs) return count;
    }
    return queries.size();
  }

  void stage(Staging& staging, std::span<const Admitted> pass) override {
    fused_tops_ = staging.take<int32_t>(pass.size());
    runs_ = staging.take<ops::ItemRun>(pass.size());
    int64_t excluded = 0;
    size_t pairs = 0;
    for (size_t user = 0; user < pass.size(); ++user) {
      const Query& query = *pass[user].query;
      fused_tops_.host[user] = index_.fuses(query.top) ? query.top : 0;
      runs_.host[user] = {excluded, std::ssize(query.excluded)};
      excluded += std::ssize(query.excluded);
      pairs += query.candidates.size();
    }
    excluded_ = staging.take<int32_t>(excluded);
    pairs_ = staging.take<Pair>(pairs);
    auto next_pair = pairs_.host.begin();
    for (int32_t user = 0; user < std::ssize(pass); ++user) {
      const Query& query = *pass[user].query;
      std::ranges::copy(query.excluded, excluded_.host.begin() + runs_.host[user].first);
      for (const int32_t item : query.candidates) *next_pair++ = {user, item};
    }
  }

  void score(const Tensor& rows, const int32_t* predicting_rows, std::span<const Admitted> pass,
             std::vector<Scores>& results) override {
    const Tensor users = index_.users_of(rows, predicting_rows, std::ssize(pass));
    const Exclusions exclusions{runs_.device, excluded_.device};
    if (std::ranges::max(fused_tops_.host) > 0)
      index_.queue_fused(users, fused_tops_.device, exclusions);
    index_.queue_pairs(users, pairs_.device, std::ssize(pairs_.host));
    device_.synchronize();

    const float* pair_score = index_.pair_scores();
    for (int64_t user = 0; user < std::ssize(pass);) {
      const Query& query = *pass[user].query;
      int64_t count = 1;
      if (query.top == 0) {
        results.push_back({.values = {pair_score, pair_score + query.candidates.size()}});
        pair_score += query.candidates.size();
      } else if (index_.fuses(query.top)) {
        results.push_back(index_.fused_result(user, query.top));
      } else {
        count = count_alike(pass.subspan(user));
        index_.select(users.slice(0, user, count), query.top, exclusions.from(user), results);
      }
      user += count;
    }
  }

 private:
  int64_t most_exclusions() const { return index_.size() + kPassExclusions; }

  // The first queries that want as many items as each other, and so can share a selection.
  int64_t count_alike(std::span<const Admitted> rest) const {
    const int64_t most = std::min<int64_t>(index_.users_at_once(), std::ssize(rest));
    int64_t count = 1;
    while (count < most && rest[count].query->top == rest[0].query->top) ++count;
    return count;
  }

  Device device_;
  int most_users_;
  ItemIndex index_;
  Staged<int32_t> fused_tops_, excluded_;
  Staged<ops::ItemRun> runs_;
  Staged<Pair> pairs_;
};

}  // namespace

std::unique_ptr<Head> make_head(Arena& arena, const model::Model& model, const data::IdMap& items,
                                const Buckets& buckets, int most_top) {
  if (model.config().ranking) return std::make_unique<RankingHead>(arena, model, buckets);
  return std::make_unique<RetrievalHead>(arena, model, items, buckets.largest().sequences,
                                         most_top);
}

}  // namespace hastu::infer
