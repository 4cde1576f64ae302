#include "infer/window_scorer.h"

#include <omp.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "model/shares.h"

namespace hastu::infer {
namespace {

// That share a search. The CPU keeps their related items in its caches.
constexpr int kUsersAtOnceOnGpu = 4096;
constexpr int kUsersAtOnceOnCpu = 768;

std::vector<int32_t> joined(std::span<const int32_t> first, std::span<const int32_t> second) {
  std::vector<int32_t> both(first.size() + second.size());
  std::ranges::copy(second, std::ranges::copy(first, both.begin()).out);
  return both;
}

}  // namespace

WindowScorer::WindowScorer(const model::Model& model, const data::IdMap& items, int depth)
    : model_(model), arena_(model.device()), encoder_(arena_, model), depth_(depth) {
  if (model.config().ranking) {
    head_.emplace(arena_, model, encoder_.limits().predictions);
    return;
  }
  const int users = model.device().is_cuda() ? kUsersAtOnceOnGpu : kUsersAtOnceOnCpu;
  index_.emplace(arena_, model, items, ItemIndex::Limits{users, kMostTop});
  predicting_rows_ = arena_.zeros(DType::kI32, {users});
}

Ranks WindowScorer::rank(const model::Events& events, const Predictions& predictions,
                         model::Removed removed, const signals::ItemSignals* signals, int top,
                         const Allowed& allowed) {
  const std::vector<float> priors = signals != nullptr ? signals->priors() : std::vector<float>();
  Ranks ranks;
  encode(events, predictions, priors, [&](Chunk chunk) {
    std::vector<signals::Relations> relations;
    if (signals != nullptr) relations = set_related_apart(chunk, signals->counts);
    search(chunk, removed, top, allowed);
#pragma omp parallel for schedule(dynamic) if (signals != nullptr)
    for (size_t index = 0; index < relations.size(); ++index) {
      Row& row = chunk.rows[index];
      signals->add_terms(relations[index], row.listed, row.found.scores);
      merge_candidates(row.apart, row.found.scores, top, row.found.best);
    }
    rank_targets(chunk, ranks.of_targets);
    for (const Row& row : chunk.rows) {
      for (const ops::ScoredItem scored : row.found.best) ranks.best.push_back(scored.item());
      ranks.best.insert(ranks.best.end(), top - row.found.best.size(), ops::kNoItem);
    }
  });
  return {model::joined_runs(model_, std::move(ranks.of_targets)),
          model::joined_runs(model_, std::move(ranks.best))};
}

std::vector<ListedScores> WindowScorer::score_lists(const model::Events& events,
                                                    const Predictions& predictions,
                                                    model::Removed removed,
                                                    std::span<const float> priors,
                                                    std::span<const std::vector<int32_t>> lists) {
  std::vector<float> listed;
  std::vector<ops::ScoredItem> others;  // kMostTop a prediction, filled up with the order 0
  encode(events, predictions, priors, [&](Chunk chunk) {
    auto list = lists.begin() + (chunk.predictions.data() - predictions.all.data());
    for (Row& row : chunk.rows) row.apart = *list++;
    search(chunk, removed, kMostTop);
    for (Row& row : chunk.rows) {
      listed.insert(listed.end(), row.found.scores.begin(),
                    row.found.scores.begin() + std::ssize(row.apart));
      row.found.best.resize(kMostTop);
      others.insert(others.end(), row.found.best.begin(), row.found.best.end());
    }
  });
  listed = model::joined_runs(model_, std::move(listed));
  others = model::joined_runs(model_, std::move(others));

  std::vector<ListedScores> all;
  auto next = listed.begin();
  for (const std::vector<int32_t>& list : lists) {
    const auto best = std::span(others).subspan(all.size() * kMostTop, kMostTop);
    all.push_back(
        {{next, next + std::ssize(list)},
         scores_of({best.begin(), std::ranges::find(best, 0U, &ops::ScoredItem::order)})});
    next += std::ssize(list);
  }
  return all;
}

std::vector<float> WindowScorer::logits(const model::Events& events,
                                        std::span<const model::Window> windows) {
  if (!head_) throw InputError("a retrieval model has no head for labels");
  std::vector<float> all;
  encoder_.encode(events, model::own_run(model_, windows), [&](const WindowEncoder::Batch& batch) {
    head_->score(batch.rows, batch.predicting_rows, batch.predictions, batch.predictions, all);
  });
  return model::joined_runs(model_, std::move(all));
}

// Of this replica's windows. The users of the encoder's batches gather until the index is full.
void WindowScorer::encode(const model::Events& events, const Predictions& predictions,
                          std::span<const float> priors, const std::function<void(Chunk)>& visit) {
  if (!index_) throw InputError("a ranking model cannot search the catalogue");
  index_->refresh();
  index_->set_priors(priors);
  const ops::SequenceLayout layout = model_.config().layout();
  const std::span<const model::Window> own = model::own_run(model_, predictions.windows);
  const int64_t first_own = own.data() - predictions.windows.data();
  const auto first_of = [&](int64_t window) {
    return std::ranges::lower_bound(predictions.all, window, {}, &Prediction::window);
  };
  auto first = first_of(first_own), next = first;  // those between them have gathered
  encoder_.encode(events, own, [&](const WindowEncoder::Batch& batch) {
    const int64_t first_window = first_own + batch.first_window;
    const auto end = first_of(first_window + std::ssize(batch.windows));
    while (next != end) {
      const auto gathered = static_cast<int32_t>(next - first);
      std::vector<int32_t> rows;
      for (; next != end && next - first < index_->most_users(); ++next) {
        const ops::PlacedWindow& window = batch.windows[next->window - first_window];
        const auto last_read = static_cast<int32_t>(next->end - 1 - window.first_event);
        rows.push_back(window.before.rows + layout.history_tokens(last_read));
      }
      model_.device().copy(predicting_rows_.data(), rows.data(), std::span(rows).size_bytes());
      index_->set_users(gathered, static_cast<int32_t>(rows.size()), batch.rows,
                        predicting_rows_.data<int32_t>());
      if (next - first == index_->most_users())
        visit({predictions, {std::exchange(first, next), next}});
    }
  });
  if (first != next) visit({predictions, {first, next}});
}

std::vector<signals::Relations> WindowScorer::set_related_apart(Chunk& chunk,
                                                                const signals::ItemCounts& counts) {
  std::vector<signals::Relations> relations(chunk.rows.size());
  relaters_.resize(omp_get_max_threads());
#pragma omp parallel for schedule(dynamic)
  for (size_t index = 0; index < relations.size(); ++index) {
    relations[index] =
        relaters_[omp_get_thread_num()](counts, chunk.all.past_of(chunk.predictions[index]));
    chunk.rows[index].apart = relations[index].items;
  }
  return relations;
}

void WindowScorer::search(Chunk& chunk, model::Removed removed, int top, const Allowed& allowed) {
  const auto removed_in = [&](size_t index) {
    const ops::ItemRun events = chunk.all.removed_by(chunk.predictions[index], removed);
    return std::span(chunk.all.log->items).subspan(events.first, events.count);
  };
  const uint32_t* const bitmap = index_->sets().words_of(allowed);
#pragma omp parallel for
  for (size_t index = 0; index < chunk.rows.size(); ++index) {
    Row& row = chunk.rows[index];
    row.listed = joined(row.apart, chunk.all.targets_of(chunk.predictions[index]));
    if (!row.apart.empty()) row.excluded = joined(row.apart, removed_in(index));
    chunk.queries[index] = {top, row.apart.empty() ? removed_in(index) : row.excluded, bitmap,
                            row.listed};
  }

  std::vector<ops::Found> found = index_->search().find(chunk.queries);
#pragma omp parallel for
  for (size_t index = 0; index < chunk.rows.size(); ++index) {
    Row& row = chunk.rows[index];
    row.found = std::move(found[index]);
    std::vector<float>& scores = row.found.scores;
    for (const int32_t item :
         removed_in(index).first(row.apart.empty() ? 0 : removed_in(index).size())) {
      const auto place = std::ranges::lower_bound(row.apart, item);
      if (place != row.apart.end() && *place == item)
        scores[place - row.apart.begin()] = ops::kRemovedScore;
    }
    for (size_t place = 0; place < scores.size(); ++place) {
      const int32_t item = row.listed[place];
      const bool is_removed =
          place >= row.apart.size() && std::ranges::count(removed_in(index), item) > 0;
      if (is_removed || (allowed && !allowed->contains(item))) scores[place] = ops::kRemovedScore;
    }
  }
}

// A target is counted among the items set apart, or else among the rest.
void WindowScorer::rank_targets(const Chunk& chunk, std::vector<int32_t>& ranks) {
  std::vector<ops::Threshold> thresholds;
  std::vector<size_t> places;  // of each threshold's rank
  for (int32_t user = 0; user < std::ssize(chunk.rows); ++user) {
    const std::span<const float> scores = chunk.rows[user].found.scores;
    const std::span<const float> apart = scores.first(chunk.rows[user].apart.size());
    for (const float target : scores.subspan(apart.size())) {
      if (!(target > ops::kRemovedScore)) {
        ranks.push_back(ops::kMissed);
        continue;
      }
      thresholds.push_back({user, target});
      places.push_back(ranks.size());
      ranks.push_back(static_cast<int32_t>(
          std::ranges::count_if(apart, [&](float score) { return !(score < target); })));
    }
  }
  const std::vector<int32_t> counts =
      index_->search().count_reaching(chunk.queries, thresholds, depth_);
  for (size_t threshold = 0; threshold < thresholds.size(); ++threshold)
    ranks[places[threshold]] += counts[threshold];
}

}  // namespace hastu::infer
