#include "infer/pass/head.h"

#include <algorithm>

#include "infer/score/label_head.h"

namespace hastu::infer {
namespace {

// What a pass has room for, beyond the least that any one query needs.
constexpr int64_t kPassExclusions = 1 << 18;
constexpr int kPassPairs = 1 << 17;
static_assert(kPassPairs >= kMostCandidates);

class RankingHead : public Head {
 public:
  RankingHead(Arena& arena, const model::Model& model, const signals::Signals& signals,
              const Buckets& buckets)
      : config_(*model.config().ranking),
        signals_(signals.of_labels),
        buckets_(buckets),
        head_(arena, model, buckets.largest().rows) {}

  void score(const Tensor& rows, const int32_t* predicting_rows, std::span<const Admitted> pass,
             std::vector<Scores>& results) override {
    const ops::PlacedWindow& last = pass.back().window;
    const int count = last.before.predictions + last.candidates;
    logits_.clear();
    head_.score(rows, predicting_rows, buckets_.round_rows(count), count, logits_);
    auto next = logits_.begin();
    for (const Admitted& sequence : pass) {
      const auto end = next + ptrdiff_t{sequence.window.candidates} * head_.outputs();
      results.push_back({.values = signals_ ? with_signals(*sequence.query, {next, end})
                                            : std::vector(next, end)});
      next = end;
    }
  }

 private:
  std::vector<float> with_signals(const Query& query, std::span<const float> logits) const {
    std::vector<signals::Inputs> inputs;
    for (const int32_t item : query.candidates) {
      signals::add_inputs(config_, signals_->counts, query.rates, item,
                          logits.subspan(inputs.size(), head_.outputs()), inputs);
    }
    return signals_->logits(config_, inputs);
  }

  const model::RankingHead& config_;
  const std::optional<signals::LabelSignals>& signals_;
  const Buckets& buckets_;
  LabelHead head_;
  std::vector<float> logits_;
};

class RetrievalHead : public Head {
 public:
  RetrievalHead(Arena& arena, const model::Model& model, const signals::Signals& signals,
                const data::IdMap& items, int most_users, int most_top)
      : device_(arena.device()),
        signals_(signals.of_items),
        most_users_(most_users),
        index_(arena, model, items, {.users = most_users, .top = most_top, .pairs = kPassPairs}),
        most_sets_(index_.sets().capacity()) {
    index_.refresh();
    if (signals_) index_.set_priors(signals_->priors());
  }

  ItemIndex* index() override { return &index_; }

  size_t staging_bytes() const override {
    return most_users_ * (2 * sizeof(int32_t) + sizeof(ops::ItemRun) + sizeof(uint32_t*)) +
           most_exclusions() * sizeof(int32_t) + kPassPairs * sizeof(Pair) +
           6 * Staging::kAlignment;
  }

  size_t fitting(std::span<const Query> queries) const override {
    int64_t exclusions = 0;
    int64_t pairs = 0;
    std::vector<const ItemSet*> sets;
    for (size_t count = 0; count < queries.size(); ++count) {
      exclusions += std::ssize(queries[count].excluded);
      pairs += std::ssize(queries[count].candidates);
      const ItemSet* const set = queries[count].allowed.get();
      if (set != nullptr && std::ranges::count(sets, set) == 0) sets.push_back(set);
      if (exclusions > most_exclusions() || pairs > kPassPairs || sets.size() > most_sets_)
        return count;
    }
    return queries.size();
  }

  void stage(Staging& staging, std::span<const Admitted> pass) override {
    fused_tops_ = staging.take<int32_t>(pass.size());
    runs_ = staging.take<ops::ItemRun>(pass.size());
    allowed_ = staging.take<const uint32_t*>(pass.size());
    similar_to_ = staging.take<int32_t>(pass.size());
    int64_t excluded = 0;
    int64_t pairs = 0;
    first_pairs_.clear();
    for (size_t user = 0; user < pass.size(); ++user) {
      const Query& query = *pass[user].query;
      fused_tops_.host[user] = index_.fuses(query.top) ? query.top : 0;
      allowed_.host[user] = index_.sets().words_of(query.allowed);
      similar_to_.host[user] = query.similar_to.value_or(model::kUnknown);
      runs_.host[user] = {excluded, std::ssize(query.excluded)};
      excluded += std::ssize(query.excluded);
      first_pairs_.push_back(pairs);
      pairs += std::ssize(query.candidates);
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
    const Tensor users = rows.present() ? index_.users_of(rows, predicting_rows, std::ssize(pass))
                                        : index_.users_like(similar_to_.device, std::ssize(pass));
    const Exclusions exclusions{runs_.device, excluded_.device, allowed_.device};
    if (std::ranges::max(fused_tops_.host) > 0)
      index_.queue_fused(users, fused_tops_.device, exclusions);
    index_.queue_pairs(users, pairs_.device, std::ssize(pairs_.host));
    device_.synchronize();

    const size_t first = results.size();
    for (int64_t user = 0; user < std::ssize(pass);) {
      const int top = pass[user].query->top;
      int64_t count = 1;
      if (pass[user].query->wants_vector) {
        results.push_back({.values = index_.read_vectors(users.slice(0, user, 1))});
      } else if (top == 0) {
        results.emplace_back();
      } else if (index_.fuses(top)) {
        results.push_back(index_.fused_result(user, top));
      } else {
        count = count_alike(pass.subspan(user));
        index_.select(index_.score_all(users.slice(0, user, count), exclusions.from(user)), top,
                      results);
      }
      user += count;
    }
#pragma omp parallel for schedule(dynamic) if (signals_ && pass.size() >= kLeastQueriesForThreads)
    for (size_t user = 0; user < pass.size(); ++user) {
      add_candidates(*pass[user].query, first_pairs_[user], results[first + user]);
    }
  }

 private:
  // `result` comes with what the search found, if there was one.
  void add_candidates(const Query& query, int64_t pair, Scores& result) const {
    if (query.wants_vector) return;
    const bool has_signals = signals_ && !query.similar_to;
    for (const int32_t item : query.candidates)
      result.values.push_back(index_.pair_score(pair++, item));
    if (has_signals)
      signals_->add_terms(query.relations, query.candidates,
                          std::span(result.values).last(query.candidates.size()));
    if (query.top > 0 && !query.candidates.empty()) {
      result.items.insert(result.items.end(), query.candidates.begin(), query.candidates.end());
      std::vector<ops::ScoredItem> all(result.items.size());
      std::ranges::transform(result.values, result.items, all.begin(), ops::ScoredItem::of);
      std::erase_if(all, [&](ops::ScoredItem each) {
        return query.allowed && !query.allowed->contains(each.item());
      });
      result = best_of(all, query.top);
    }
    for (size_t index = 0; has_signals && index < result.values.size(); ++index) {
      const bool is_known = query.top > 0 || query.candidates[index] != model::kUnknown;
      if (is_known) result.values[index] = signals::squashed(result.values[index]);
    }
  }

  int64_t most_exclusions() const {
    return index_.size() + kPassExclusions;
  }

  // The first queries that want as many items as each other, and so can share a selection.
  int64_t count_alike(std::span<const Admitted> rest) const {
    const int64_t most = std::min<int64_t>(index_.users_at_once(), std::ssize(rest));
    int64_t count = 1;
    while (count < most && rest[count].query->top == rest[0].query->top) ++count;
    return count;
  }

  Device device_;
  const std::optional<signals::ItemSignals>& signals_;
  int most_users_;
  ItemIndex index_;
  size_t most_sets_;
  Staged<int32_t> fused_tops_, excluded_, similar_to_;
  Staged<const uint32_t*> allowed_;
  Staged<ops::ItemRun> runs_;
  Staged<Pair> pairs_;
  std::vector<int64_t> first_pairs_;  // of each query
};

}  // namespace

std::unique_ptr<Head> make_head(Arena& arena, const model::Model& model,
                                const signals::Signals& signals, const data::IdMap& items,
                                const Buckets& buckets, int most_top) {
  if (model.config().ranking) return std::make_unique<RankingHead>(arena, model, signals, buckets);
  return std::make_unique<RetrievalHead>(arena, model, signals, items, buckets.largest().sequences,
                                         most_top);
}

}  // namespace hastu::infer
