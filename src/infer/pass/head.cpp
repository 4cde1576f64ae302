#include "infer/pass/head.h"

#include <algorithm>

#include "infer/score/label_head.h"
#include "model/vocabulary.h"

namespace hastu::infer {
namespace {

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
                const data::IdMap& items, int most_users, Limits limits)
      : signals_(signals.of_items),
        index_(arena, model, items, {.users = most_users, .top = limits.top}),
        most_sets_(index_.sets().capacity()) {
    index_.refresh();
    if (signals_) index_.set_priors(signals_->priors());
    if (limits.breadth) index_.use_graph().set_breadth(*limits.breadth);
  }

  ItemIndex* index() override { return &index_; }

  size_t staging_bytes() const override {
    return index_.most_users() * sizeof(int32_t) + Staging::kAlignment;
  }

  size_t fitting(std::span<const Query> queries) const override {
    std::vector<const ItemSet*> sets;
    for (size_t count = 0; count < queries.size(); ++count) {
      const ItemSet* const set = queries[count].allowed.get();
      if (set != nullptr && std::ranges::count(sets, set) == 0) sets.push_back(set);
      if (sets.size() > most_sets_) return count;
    }
    return queries.size();
  }

  void stage(Staging& staging, std::span<const Admitted> pass) override {
    similar_to_ = staging.take<int32_t>(pass.size());
    std::ranges::transform(pass, similar_to_.host.begin(), [](const Admitted& each) {
      return each.query->similar_to.value_or(model::kUnknown);
    });
  }

  void score(const Tensor& rows, const int32_t* predicting_rows, std::span<const Admitted> pass,
             std::vector<Scores>& results) override {
    const auto users = static_cast<int32_t>(pass.size());
    if (rows.present()) {
      index_.set_users(0, users, rows, predicting_rows);
    } else {
      index_.set_users_like(users, similar_to_.device);
    }
    std::vector<ops::Ask> asks;
    asks.reserve(users);
    for (const Admitted& each : pass) {
      const Query& query = *each.query;
      asks.push_back(
          {query.top, query.excluded, index_.sets().words_of(query.allowed), query.candidates});
    }
    std::vector<ops::Found> found = index_.search().find(asks, /*with_priors=*/rows.present());

    const size_t first = results.size();
    results.resize(first + users);
#pragma omp parallel for schedule(dynamic) if (signals_ && pass.size() >= kLeastQueriesForThreads)
    for (int32_t user = 0; user < users; ++user) {
      results[first + user] = result_of(*pass[user].query, std::move(found[user]));
    }
    for (int32_t user = 0; user < users; ++user) {
      if (pass[user].query->wants_vector)
        results[first + user] = {.values = index_.user_vector(user)};
    }
  }

 private:
  Scores result_of(const Query& query, ops::Found found) const {
    const bool has_signals = signals_ && !query.similar_to && !query.wants_vector;
    if (has_signals) signals_->add_terms(query.relations, query.candidates, found.scores);
    for (size_t index = 0; query.top > 0 && query.allowed && index < found.scores.size(); ++index) {
      if (!query.allowed->contains(query.candidates[index]))
        found.scores[index] = ops::kRemovedScore;
    }
    if (query.top > 0) merge_candidates(query.candidates, found.scores, query.top, found.best);
    Scores result =
        query.top > 0 ? scores_of(found.best) : Scores{.values = std::move(found.scores)};
    for (size_t index = 0; has_signals && index < result.values.size(); ++index) {
      const bool is_known = query.top > 0 || query.candidates[index] != model::kUnknown;
      if (is_known) result.values[index] = signals::squashed(result.values[index]);
    }
    return result;
  }

  const std::optional<signals::ItemSignals>& signals_;
  ItemIndex index_;
  size_t most_sets_;
  Staged<int32_t> similar_to_;
};

}  // namespace

std::unique_ptr<Head> make_head(Arena& arena, const model::Model& model,
                                const signals::Signals& signals, const data::IdMap& items,
                                const Buckets& buckets, Limits limits) {
  if (model.config().ranking && limits.breadth) {
    throw InputError("{} would have no effect: a ranking model does not search",
                     option("index", "hnsw"));
  }
  if (model.config().ranking) return std::make_unique<RankingHead>(arena, model, signals, buckets);
  return std::make_unique<RetrievalHead>(arena, model, signals, items, buckets.largest().sequences,
                                         limits);
}

}  // namespace hastu::infer
