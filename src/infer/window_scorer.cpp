#include "infer/window_scorer.h"

#include <omp.h>

#include <algorithm>

#include "core/error.h"
#include "model/shares.h"

namespace hastu::infer {
namespace {

constexpr int kMostUsersAtOnce = 1 << 14;

}  // namespace

template <class T>
T* WindowScorer::List::reserve(size_t count) {
  const auto bytes = static_cast<int64_t>(count * sizeof(T));
  if (!bytes_.present() || bytes_.size(0) < bytes) {
    arena_.device().synchronize();  // queued work may still read the old one
    arena_ = Arena(arena_.device());
    bytes_ = arena_.zeros(DType::kU8, {2 * bytes + 1});
  }
  return static_cast<T*>(bytes_.data());
}

template <class T>
T* WindowScorer::List::assign(const std::vector<T>& values) {
  T* const list = reserve<T>(values.size());
  if (!values.empty()) arena_.device().copy(list, values.data(), values.size() * sizeof(T));
  return list;
}

template <class T>
std::vector<T> WindowScorer::List::read(size_t count) const {
  std::vector<T> values(count);
  if (count > 0) arena_.device().copy(values.data(), bytes_.data(), count * sizeof(T));
  arena_.device().synchronize();
  return values;
}

WindowScorer::WindowScorer(const model::Model& model, const data::IdMap& items)
    : model_(model),
      arena_(model.device()),
      encoder_(arena_, model),
      rows_(model.device()),
      excluded_(model.device()),
      allowed_(model.device()),
      cells_(model.device()),
      values_(model.device()) {
  const int predictions = encoder_.limits().predictions;
  if (model.config().ranking) {
    head_.emplace(arena_, model, predictions);
  } else {
    index_.emplace(arena_, model, items,
                   ItemIndex::Limits{std::min(predictions, kMostUsersAtOnce), kMostTop});
  }
}

Ranks WindowScorer::rank(const model::Events& events, const Predictions& predictions,
                         model::Removed removed, const signals::ItemSignals* signals, int top,
                         const Allowed& allowed) {
  Ranks ranks;
  const auto add_signals = [&](const Chunk& chunk) {
    RelatedCells related = read_related(predictions, chunk, signals->counts);
#pragma omp parallel for schedule(dynamic)
    for (size_t row = 0; row < related.relations.size(); ++row) {
      const signals::Relations& relations = related.relations[row];
      std::vector<int32_t> items(relations.related.size());
      std::ranges::transform(relations.related, items.begin(), &signals::Related::item);
      signals->add_terms(relations, items,
                         std::span(related.scores).subspan(related.firsts[row], items.size()));
    }
    write_related(chunk, related);
  };
  score(events, predictions, removed, allowed,
        signals != nullptr ? signals->priors() : std::vector<float>(), [&](const Chunk& chunk) {
          if (signals != nullptr) add_signals(chunk);
          rank_chunk(predictions, chunk, top, ranks);
        });
  return {model::joined_runs(model_, std::move(ranks.of_targets)),
          model::joined_runs(model_, std::move(ranks.best))};
}

std::vector<signals::Candidate> WindowScorer::candidates(const model::Events& events,
                                                         const Predictions& predictions,
                                                         model::Removed removed,
                                                         const signals::ItemCounts& counts) {
  std::vector<signals::Candidate> all;
  score(events, predictions, removed, nullptr, {}, [&](const Chunk& chunk) {
    RelatedCells related = read_related(predictions, chunk, counts);
    const std::vector<float> cosines =
        std::exchange(related.scores, std::vector(related.cells.size(), ops::kRemovedScore));
    write_related(chunk, related);
    std::vector<Scores> others;
    index_->select(chunk.scores, std::min(kMostTop, index_->size()), others);

    for (size_t row = 0; row < others.size(); ++row) {
      const Prediction& prediction = chunk.predictions[row];
      const signals::Relations& relations = related.relations[row];
      const auto is_target = [&](int32_t item) {
        return std::ranges::binary_search(predictions.targets_of(prediction), item) &&
               counts.events[item] > 0;
      };
      const size_t before = all.size();
      bool has_target = false;
      const auto add = [&](int32_t item, const signals::Related* sums, float cosine) {
        if (cosine == ops::kRemovedScore) return;
        all.push_back(signals::candidate_of(counts, relations, item, sums, cosine));
        all.back().example = static_cast<int32_t>(&prediction - predictions.all.data());
        all.back().is_target = is_target(item);
        has_target = has_target || all.back().is_target;
      };
      const float* cosine = cosines.data() + related.firsts[row];
      for (const signals::Related& each : relations.related) add(each.item, &each, *cosine++);
      for (size_t place = 0; place < others[row].items.size(); ++place) {
        add(others[row].items[place], nullptr, others[row].values[place]);
      }
      if (!has_target) all.resize(before);
    }
  });
  return model::joined_runs(model_, std::move(all));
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

// Of this replica's windows.
void WindowScorer::score(const model::Events& events, const Predictions& predictions,
                         model::Removed removed, const Allowed& allowed, std::vector<float> priors,
                         const std::function<void(const Chunk&)>& visit) {
  if (!index_) throw InputError("a ranking model cannot search the catalogue");
  index_->refresh();
  index_->set_priors(std::move(priors));
  const ops::SequenceLayout layout = model_.config().layout();
  const std::span<const model::Window> own = model::own_run(model_, predictions.windows);
  const auto first_of = [&](int64_t window) {
    return std::ranges::lower_bound(predictions.all, window, {}, &Prediction::window);
  };
  encoder_.encode(events, own, [&](const WindowEncoder::Batch& batch) {
    const int64_t first_window = own.data() - predictions.windows.data() + batch.first_window;
    std::span<const Prediction> left(first_of(first_window),
                                     first_of(first_window + std::ssize(batch.windows)));
    while (!left.empty()) {
      const auto some = left.first(std::min<size_t>(left.size(), index_->users_at_once()));
      left = left.subspan(some.size());
      std::vector<int32_t> rows;
      std::vector<ops::ItemRun> excluded;
      for (const Prediction& prediction : some) {
        const ops::PlacedWindow& window = batch.windows[prediction.window - first_window];
        const auto last_read = static_cast<int32_t>(prediction.end - 1 - window.first_event);
        rows.push_back(window.before.rows + layout.history_tokens(last_read));
        excluded.push_back(predictions.removed_by(prediction, removed));
      }
      const Tensor users = index_->users_of(batch.rows, rows_.assign(rows), std::ssize(rows));
      const std::vector bitmaps(some.size(), index_->sets().words_of(allowed));
      visit({some, index_->score_all(users, {excluded_.assign(excluded), events.items().values,
                                             allowed ? allowed_.assign(bitmaps) : nullptr})});
    }
  });
}

WindowScorer::RelatedCells WindowScorer::read_related(const Predictions& predictions,
                                                      const Chunk& chunk,
                                                      const signals::ItemCounts& counts) {
  RelatedCells related{.relations = std::vector<signals::Relations>(chunk.predictions.size())};
  relaters_.resize(omp_get_max_threads());
#pragma omp parallel for schedule(dynamic)
  for (size_t row = 0; row < related.relations.size(); ++row) {
    related.relations[row] =
        relaters_[omp_get_thread_num()](counts, predictions.past_of(chunk.predictions[row]));
  }
  for (int32_t row = 0; row < std::ssize(related.relations); ++row) {
    related.firsts.push_back(std::ssize(related.cells));
    for (const signals::Related& each : related.relations[row].related)
      related.cells.push_back({row, each.item});
  }
  const size_t count = related.cells.size();
  ops::copy_cells(model_.device(),
                  {chunk.scores.data<float>(), chunk.scores.stride(0), cells_.assign(related.cells),
                   values_.reserve<float>(count), /*to_list=*/true},
                  std::ssize(related.cells));
  related.scores = values_.read<float>(count);
  return related;
}

// The cells are still on the device, from read_related().
void WindowScorer::write_related(const Chunk& chunk, const RelatedCells& related) {
  ops::copy_cells(model_.device(),
                  {chunk.scores.data<float>(), chunk.scores.stride(0),
                   cells_.reserve<ops::Cell>(related.cells.size()), values_.assign(related.scores),
                   /*to_list=*/false},
                  std::ssize(related.cells));
}

void WindowScorer::rank_chunk(const Predictions& predictions, const Chunk& chunk, int top,
                              Ranks& ranks) {
  std::vector<ops::Cell> targets;
  for (int32_t row = 0; row < std::ssize(chunk.predictions); ++row) {
    for (const int32_t item : predictions.targets_of(chunk.predictions[row]))
      targets.push_back({row, item});
  }
  ops::rank_targets(model_.device(), chunk.scores, cells_.assign(targets), std::ssize(targets),
                    values_.reserve<int32_t>(targets.size()));
  std::ranges::copy(values_.read<int32_t>(targets.size()), std::back_inserter(ranks.of_targets));
  if (top == 0) return;
  std::vector<Scores> best;
  index_->select(chunk.scores, std::min(top, index_->size()), best);
  for (Scores& row : best) {
    row.items.resize(top, ops::kNoItem);
    ranks.best.insert(ranks.best.end(), row.items.begin(), row.items.end());
  }
}

}  // namespace hastu::infer
