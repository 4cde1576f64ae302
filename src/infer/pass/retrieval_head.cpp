// The counted signals give a term to a few hundred of a user's items: the related and the trending.
// Those are set apart and scored one by one, and the search finds the best of the rest.
#include <omp.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "infer/cache/recent_users.h"
#include "infer/pass/head.h"
#include "model/vocabulary.h"

namespace hastu::infer {
namespace {

// A query on its way through the head. The lists keep their memory from round to round.
struct Turn {
  const Query* query = nullptr;
  std::shared_ptr<UserSummary> user;  // null in a search for similar items
  bool is_new = false;                // the summary, whose scores are then yet to come
  bool has_signals = false;

  signals::Relations relations;  // only for a new summary
  signals::Trending trending;
  std::vector<int32_t> apart;     // from the search, and not removed; in rising order
  std::vector<int32_t> excluded;  // from the search
  std::vector<int32_t> listed;    // for it to score: scored(), and then a new summary's items

  std::span<const int32_t> scored() const {
    return query->top > 0 ? trending.items : query->candidates;
  }
};

// Each thread has its own.
struct SignalScratch {
  signals::Relater relate;
  signals::TrendReader read_trends;
  std::vector<uint8_t> is_excluded;  // by item; clear between queries
  std::vector<float> scores;
};

// A request's exclusions are mostly the user's own items, which are related. So the search gets
// each once, and mostly in order.
void set_apart(Turn& turn, std::vector<uint8_t>& is_excluded) {
  const Query& query = *turn.query;
  turn.excluded.clear();
  std::ranges::set_union(turn.user->related, turn.trending.items,
                         std::back_inserter(turn.excluded));
  for (const int32_t item : query.excluded) is_excluded[item] = 1;
  turn.apart.resize(turn.excluded.size());
  size_t count = 0;
  for (const int32_t item : turn.excluded) {
    turn.apart[count] = item;
    const bool is_allowed = !query.allowed || query.allowed->contains(item);
    count += std::exchange(is_excluded[item], 0) == 0 && is_allowed ? 1 : 0;
  }
  turn.apart.resize(count);
  for (const int32_t item : query.excluded) {
    if (std::exchange(is_excluded[item], 0) != 0) turn.excluded.push_back(item);
  }
}

// To the scores of those of `items` that are among `sorted`.
void copy_scores(std::span<const int32_t> sorted, std::span<const float> from,
                 std::span<const int32_t> items, std::span<float> scores) {
  signals::for_each_match(items, sorted, std::identity(),
                          [&](size_t index, size_t place) { scores[index] = from[place]; });
}

class RetrievalHead : public Head {
 public:
  RetrievalHead(Arena& arena, const model::Model& model, const signals::Signals& signals,
                const data::IdMap& items, Limits limits)
      : config_(model.config()),
        signals_(signals.of_items),
        index_(arena, model, items, {.users = limits.batch, .top = limits.top}),
        most_sets_(index_.sets().capacity()),
        recent_(arena, limits.recent_users, limits.batch, model::padded(config_.width)),
        staging_(arena, limits.batch * sizeof(int32_t) + Staging::kAlignment),
        all_turns_(limits.batch) {
    index_.refresh();
    if (signals_) index_.set_priors(signals_->priors());
    if (limits.breadth) index_.use_graph().set_breadth(*limits.breadth);
  }

  ItemIndex* index() override { return &index_; }
  RecentUsers* recent_users() override { return &recent_; }

  // A round has queries of one kind.
  size_t fitting(std::span<const Query> queries) const override {
    std::vector<const ItemSet*> sets;
    for (size_t count = 0; count < queries.size(); ++count) {
      if (queries[count].similar_to.has_value() != queries[0].similar_to.has_value()) return count;
      const ItemSet* const set = queries[count].allowed.get();
      if (set != nullptr && std::ranges::count(sets, set) == 0) sets.push_back(set);
      if (sets.size() > most_sets_) return count;
    }
    return queries.size();
  }

  std::vector<const Query*> begin(std::span<const Query> queries) override {
    turns_ = std::span(all_turns_).first(queries.size());
    std::vector<const Query*> unknown;
    for (size_t index = 0; index < queries.size(); ++index) {
      const Query& query = queries[index];
      Turn& turn = turns_[index];
      turn.query = &query;
      turn.is_new = turn.has_signals = false;
      if (query.similar_to) continue;
      turn.has_signals = signals_ && !query.wants_vector;
      const Fingerprint fingerprint = recent_.fingerprint_of(query);
      turn.user = recent_.find(query.sequence.owner, fingerprint);
      if (turn.user) continue;
      turn.user = std::make_shared<UserSummary>(UserSummary{query.sequence.owner, fingerprint});
      turn.is_new = true;
      unknown.push_back(&query);
    }
    return unknown;
  }

  void take(const Tensor& rows, const int32_t* predicting_rows,
            std::span<const Admitted> pass) override {
    int32_t slot = recent_.add_vectors(static_cast<int32_t>(pass.size()), rows, predicting_rows);
    for (const Admitted& each : pass) turns_[each.query - turns_[0].query].user->slot = slot++;
  }

  std::vector<Scores> finish() override {
    set_users();
    std::vector<ops::SearchQuery> searches(turns_.size());
    for_each_turn([&](size_t index, SignalScratch& own) {
      searches[index] = search_for(turns_[index], own);
    });
    for (size_t index = 0; index < searches.size(); ++index) {
      searches[index].allowed = index_.sets().words_of(turns_[index].query->allowed);
    }
    std::vector<ops::Found> found =
        index_.search().find(searches, /*with_priors=*/!turns_[0].query->similar_to);

    std::vector<Scores> results(turns_.size());
    for_each_turn([&](size_t index, SignalScratch& own) {
      results[index] = result_of(turns_[index], found[index], own.scores);
    });
    for (int32_t index = 0; index < std::ssize(turns_); ++index) {
      Turn& turn = turns_[index];
      if (turn.query->wants_vector) results[index] = {.values = index_.user_vector(index)};
      std::shared_ptr<UserSummary> user = std::move(turn.user);
      if (turn.is_new && !turn.query->wants_vector) recent_.keep(std::move(user));
    }
    return results;
  }

 private:
  template <class Work>
  void for_each_turn(Work work) {
    scratches_.resize(std::max<size_t>(scratches_.size(), omp_get_max_threads()));
#pragma omp parallel for schedule(dynamic) if (signals_ && turns_.size() >= kLeastQueriesForThreads)
    for (size_t index = 0; index < turns_.size(); ++index) {
      work(index, scratches_[omp_get_thread_num()]);
    }
  }

  void set_users() {
    staging_.restart();
    const Staged<int32_t> sources = staging_.take<int32_t>(turns_.size());
    std::ranges::transform(turns_, sources.host.begin(), [](const Turn& turn) {
      return turn.query->similar_to ? *turn.query->similar_to : turn.user->slot;
    });
    staging_.upload();
    const auto count = static_cast<int32_t>(turns_.size());
    if (turns_[0].query->similar_to) {
      index_.set_users_like(count, sources.device);
    } else {
      index_.set_users(count, recent_.vectors(), sources.device);
    }
  }

  // All but the items that it allows.
  ops::SearchQuery search_for(Turn& turn, SignalScratch& scratch) const {
    const Query& query = *turn.query;
    if (!turn.has_signals) return {query.top, query.excluded, nullptr, query.candidates};
    const std::span<const int32_t> items = query.latest.values.front();
    const std::span<const int64_t> times = query.latest.times;
    if (turn.is_new) {
      turn.relations = scratch.relate(signals_->counts,
                                      {items, times.first(config_.baskets ? times.size() : 0)});
      turn.user->related = turn.relations.items;
    }
    turn.trending = signals_->trending_for({items, times}, scratch.read_trends);
    turn.listed.assign(turn.scored().begin(), turn.scored().end());
    if (turn.is_new) std::ranges::copy(turn.user->related, std::back_inserter(turn.listed));
    if (query.top == 0) return {.candidates = turn.listed};
    scratch.is_excluded.resize(config_.schema.item().values);
    set_apart(turn, scratch.is_excluded);
    return {query.top, turn.excluded, nullptr, turn.listed};
  }

  Scores result_of(Turn& turn, ops::Found& found, std::vector<float>& scores) const {
    const Query& query = *turn.query;
    if (!turn.has_signals) {
      return query.top > 0 ? scores_of(found.best) : Scores{.values = std::move(found.scores)};
    }
    UserSummary& user = *turn.user;
    if (turn.is_new) {
      user.scores.assign(found.scores.end() - std::ssize(user.related), found.scores.end());
      signals_->add_terms(turn.relations, user.related, user.scores);
    }
    const std::span<const int32_t> items = query.top > 0 ? turn.apart : query.candidates;
    scores = found.scores;
    scores.resize(items.size());
    if (query.top > 0) copy_scores(turn.trending.items, found.scores, items, scores);
    copy_scores(user.related, user.scores, items, scores);
    if (signals_->is_live()) {
      signals::add_trend_terms(signals_->of_trends->blend, turn.trending, items, scores);
    }
    if (query.top > 0) merge_candidates(items, scores, query.top, found.best);
    Scores result = query.top > 0 ? scores_of(found.best) : Scores{.values = scores};
    for (size_t index = 0; index < result.values.size(); ++index) {
      const bool is_known = query.top > 0 || items[index] != model::kUnknown;
      if (is_known) result.values[index] = signals::squashed(result.values[index]);
    }
    return result;
  }

  const model::ModelConfig& config_;
  const std::optional<signals::ItemSignals>& signals_;
  ItemIndex index_;
  size_t most_sets_;
  RecentUsers recent_;
  Staging staging_;
  std::vector<Turn> all_turns_;
  std::span<Turn> turns_;  // of this round
  std::vector<SignalScratch> scratches_;
};

}  // namespace

std::unique_ptr<Head> make_retrieval_head(Arena& arena, const model::Model& model,
                                          const signals::Signals& signals, const data::IdMap& items,
                                          Limits limits) {
  return std::make_unique<RetrievalHead>(arena, model, signals, items, limits);
}

}  // namespace hastu::infer
