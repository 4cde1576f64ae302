#include "infer/responder.h"

#include <algorithm>

#include "infer/items/capped.h"

namespace hastu::infer {
namespace {

constexpr size_t kMostPassCacheBytes = 256 << 20;
// To put a late post in its place, which the trends need, moves its user's later events. A post
// that would move more does not count in the trends.
constexpr size_t kMostEventsToMove = 4096;

Trained with_finite_weights(Trained trained) {
  if (!trained.model->parameters().all_finite(trained.model->parameters().flat().master)) {
    throw InputError("the model has weights that are not finite numbers");
  }
  return trained;
}

std::shared_ptr<const PageMemory> memory_for_a_pass(const model::Model& model, Limits limits) {
  const size_t longest = history_bytes(model, limits.page_size, model.config().max_history);
  const size_t bytes = std::max(longest, std::min(longest * limits.batch, kMostPassCacheBytes));
  return std::make_shared<const PageMemory>(model.device(), bytes, 0);
}

std::shared_ptr<const data::AttributeTable> table_of(const model::Vocabulary& vocabulary) {
  const std::shared_ptr<const model::Attributes>& attributes =
      vocabulary.columns.front().attributes;
  return {attributes, attributes ? &attributes->table : nullptr};
}

// Whether a model could read anything else of the row.
bool differs(const data::AttributeTable& older, const data::AttributeTable& newer, int32_t row) {
  for (size_t index = 0; index < older.columns.size(); ++index) {
    const data::AttributeType type = older.columns[index].type;
    if (type == data::AttributeType::kLabel) continue;
    data::Attribute before{.type = type}, after{.type = type};
    before.add_row(older.columns[index], row);
    after.add_row(newer.columns[index], row);
    if (before != after) return true;
  }
  return false;
}

}  // namespace

Responder::Responder(Trained trained, Limits limits, std::shared_ptr<const PageMemory> memory)
    : trained_(with_finite_weights(std::move(trained))),
      config_(trained_.model->config()),
      limits_(limits),
      memory_(memory ? std::move(memory) : memory_for_a_pass(*trained_.model, limits)),
      catalogue_(trained_.vocabulary.items(), table_of(trained_.vocabulary), new_items_of(config_),
                 trained_.item_rows()),
      filters_(catalogue_),
      translator_(config_, trained_.vocabulary, trained_.log, catalogue_, filters_,
                  !trained_.signals.empty(), limits.top) {
  make_room();
}

std::vector<Answer> Responder::answer(Action action, std::span<const Request> requests) {
  std::vector<Answer> answers(requests.size());
  std::vector<Query> queries;
  queries.reserve(requests.size());
  for (size_t index = 0; index < requests.size(); ++index) {
    check_request(action, requests[index]);
    queries.push_back(translator_.query_for(action, requests[index], nullptr, answers[index]));
  }
  const auto fits = [](const Query& query) { return query.candidates.size() <= kMostCandidates; };
  std::vector<Scores> scores;
  if (std::ranges::all_of(queries, fits)) {
    scores = score(queries);
  } else {
    for (Query& query : queries) scores.push_back(score_in_parts(std::move(query)));
  }
  for (size_t index = 0; index < requests.size(); ++index) {
    translator_.complete(action, requests[index], std::move(scores[index]), answers[index]);
  }
  return answers;
}

std::vector<Scores> Responder::score(std::span<Query> queries) {
  make_room();
  std::vector<int> tops;
  tops.reserve(queries.size());
  for (Query& query : queries) {
    tops.push_back(query.top);
    if (query.top > 0) query.allowed = filters_.allowed_by(query.filter);
    if (query.filter.caps.empty()) continue;
    query.top = static_cast<int>(std::min<int64_t>(
        {int64_t{kSearchedForACap} * query.top, limits_.top, catalogue_.known()}));
  }
  std::vector<Scores> scores = search(queries);
  for (size_t index = 0; index < queries.size(); ++index) {
    if (queries[index].filter.caps.empty()) continue;
    scores[index] = fill_capped(queries[index], tops[index], std::move(scores[index]));
  }
  return scores;
}

std::vector<Scores> Responder::search(std::span<Query> queries) {
  std::vector<Scores> scores;
  scores.reserve(queries.size());
  while (scores.size() < queries.size()) {
    const std::span<Query> rest = queries.subspan(scores.size());
    const auto next = std::ranges::find_if(rest, &Query::wants_popular);
    std::ranges::move(predictor_->run({rest.begin(), next}), std::back_inserter(scores));
    if (next != rest.end()) scores.push_back(popular().best_for(*next, catalogue_.rows()));
  }
  return scores;
}

Scores Responder::fill_capped(Query query, int top, Scores found) {
  CappedAnswer capped(catalogue_, query.filter.caps, top);
  for (;; found = std::move(search({&query, 1}).front())) {
    capped.take(found);
    if (capped.is_full() || std::ssize(found.items) < query.top) return std::move(capped).result();
    query.allowed = capped.left_of(query.allowed);
  }
}

const PopularItems& Responder::popular() {
  if (popular_) return *popular_;
  if (trained_.signals.of_items) return popular_.emplace(trained_.signals.of_items->counts.events);
  std::vector<float> events(catalogue_.rows());
  for (const int32_t item : trained_.log.items) events[item] += 1;
  return popular_.emplace(events);
}

std::vector<float> Responder::user_vectors(std::span<const Request> requests) {
  std::vector<Query> queries;
  for (const Request& request : requests) {
    Answer unknowns;
    Query query = translator_.query_for(Action::kRecommend, request, nullptr, unknowns);
    queries.push_back({.sequence = std::move(query.sequence), .wants_vector = true});
  }
  std::vector<float> vectors;
  for (const Scores& each : score(queries)) {
    vectors.insert(vectors.end(), each.values.begin(), each.values.end());
  }
  return vectors;
}

std::vector<float> Responder::item_vectors(int32_t first, int32_t count) {
  make_room();
  return predictor_->index()->item_vectors(first, count);
}

void Responder::check_items(std::span<const ItemChange> changes) const {
  changed_rows(catalogue_, changes, data::Missing::kStop);
}

void Responder::change_items(std::span<const ItemChange> changes) {
  const data::AttributeTable rows = changed_rows(catalogue_, changes, data::Missing::kSkip);
  if (!rows.empty()) {
    const data::AttributeTable older = catalogue_.rows_of(rows.ids);
    const int32_t known = catalogue_.known();
    const std::vector<int32_t> items = catalogue_.put(rows);
    if (new_items_of(config_) == Catalogue::NewItems::kVectors) embed(items, older, rows, known);
  }
  for (const ItemChange& change : changes) {
    if (change.withdrawn) catalogue_.set_withdrawn(change.item, *change.withdrawn);
  }
}

void Responder::embed(std::span<const int32_t> items, const data::AttributeTable& older,
                      const data::AttributeTable& rows, int32_t known) {
  make_room();
  bool is_cache_stale = false;
  for (int32_t row = 0; row < std::ssize(items);) {
    const int32_t first = row;  // of a run of consecutive items that change
    while (row < std::ssize(items) && items[row] - items[first] == row - first &&
           differs(older, rows, row)) {
      ++row;
    }
    if (row == first) {
      ++row;
      continue;
    }
    trained_.model->add_attributes(items[first], older, first, row - first, /*sign=*/-1);
    trained_.model->add_attributes(items[first], rows, first, row - first);
    if (ItemIndex* index = predictor_->index()) index->refresh(items[first], row - first);
    is_cache_stale = true;
  }
  // No cached history can have an item that was unknown.
  if (is_cache_stale && catalogue_.known() - known < std::ssize(items)) predictor_->forget_all();
}

void Responder::follow(const std::string& user, const UserChanges* changes, const History& events) {
  signals::TrendSignals* const signals = trained_.signals.of_trends();
  if (signals == nullptr) return;
  std::vector<int64_t> times;  // of the events whose items the model can give a row
  for (size_t event = 0; event < events.items.size(); ++event) {
    if (catalogue_.meet(events.items[event])) times.push_back(events.times[event]);
  }
  if (times.empty()) return;
  signals->is_live = true;
  std::ranges::sort(times);
  if (times.back() < changes->latest_time && changes->added.items.size() > kMostEventsToMove)
    return;

  // Each has gone after the older events of its time.
  const IndexedHistory::View history = translator_.histories().of_user(user, changes);
  for (auto time = times.begin(); time != times.end(); ++time) {
    const auto later_ties = std::upper_bound(time, times.end(), *time) - time - 1;
    const size_t end =
        std::ranges::upper_bound(history.times, *time) - history.times.begin() - later_ties;
    signals->trends.add(std::hash<std::string>()(user),
                        {history.items().first(end), history.times.first(end)});
  }
}

void Responder::capture_graphs() {
  has_graphs_ = true;
  predictor_->capture_graphs();
}

// A pass's sizes are fixed, so a model that has run out of rows for items is made anew.
void Responder::make_room() {
  if (predictor_ && trained_.item_rows() == catalogue_.rows()) return;
  std::unique_ptr<model::Model> grown;
  if (trained_.item_rows() < catalogue_.rows()) {
    grown = with_item_rows(*trained_.model, catalogue_.rows());
  }
  trained_.signals.make_room(catalogue_.rows());
  auto predictor = std::make_unique<Predictor>(grown ? *grown : *trained_.model, trained_.signals,
                                               trained_.vocabulary, memory_, limits_);
  if (has_graphs_) predictor->capture_graphs();
  predictor_ = std::move(predictor);
  if (grown) trained_.model = std::move(grown);
}

// The parts after the first find the history in the cache.
Scores Responder::score_in_parts(Query query) {
  const std::vector<int32_t> candidates = std::move(query.candidates);
  Scores all;
  for (std::span<const int32_t> left = candidates; !left.empty();) {
    const auto part = left.first(std::min<size_t>(left.size(), kMostCandidates));
    left = left.subspan(part.size());
    query.candidates = {part.begin(), part.end()};
    const std::vector<float> values = predictor_->run({&query, 1})[0].values;
    all.values.insert(all.values.end(), values.begin(), values.end());
  }
  return all;
}

}  // namespace hastu::infer
