#include "infer/translator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/random.h"
#include "core/text.h"
#include "data/baskets.h"
#include "infer/score/label_head.h"

namespace hastu::infer {
namespace {

using model::Scope;

constexpr int kNamingTokens = 32;
constexpr int64_t kEndOfTime = int64_t{1} << 50;

// A history without a user is known by how it starts, so it finds its entry again when it has
// grown.
std::string owner_by_content(const IndexedHistory& history, size_t events) {
  RandomKey hash(0);
  for (const std::vector<int32_t>& column : history.values) {
    for (const int32_t value : std::span(column).first(std::min(column.size(), events))) {
      hash = hash.child(value);
    }
  }
  return fmt::format("h{:014x}", hash.bits(0) >> 8);
}

IndexedHistory latest_of(const model::Schema& schema, const IndexedHistory::View& history,
                         size_t most) {
  const size_t length = std::min(history.items().size(), most);
  IndexedHistory latest;
  latest.values.reserve(history.values.size());
  for (size_t index = 0; index < history.values.size(); ++index) {
    const auto values =
        history.values[index].last(schema.features[index].scope == Scope::kUser ? 1 : length);
    latest.values.emplace_back(values.begin(), values.end());
  }
  const auto times = history.times.last(std::min(history.times.size(), length));
  latest.times.reserve(length + 1);
  latest.times.assign(times.begin(), times.end());
  return latest;
}

// As training had them. If that changes anything, the result is a view of `copy`.
IndexedHistory::View with_baskets_in_order(const model::Schema& schema,
                                           IndexedHistory::View history, IndexedHistory& copy) {
  const std::vector<int32_t> order = data::basket_order(history.items(), history.times);
  if (order.empty()) return history;
  copy = IndexedHistory::copy_of(history);
  for (size_t index = 0; index < copy.values.size(); ++index) {
    if (schema.features[index].scope != Scope::kUser) data::reorder(copy.values[index], order);
  }
  return copy.view();
}

// The events of items that have a vector. If there are none, the last is kept, as of an unknown
// item.
IndexedHistory with_vectors(const model::Schema& schema, const Catalogue& catalogue,
                            const IndexedHistory::View& history) {
  std::vector<size_t> kept;
  for (size_t event = 0; event < history.items().size(); ++event) {
    if (catalogue.has_vector(history.items()[event])) kept.push_back(event);
  }
  if (kept.empty()) {
    IndexedHistory last = latest_of(schema, history, 1);
    last.values.front().front() = model::kUnknown;
    return last;
  }
  IndexedHistory copy = IndexedHistory::copy_of(history);
  const auto keep = [&](auto& column) {
    for (size_t place = 0; place < kept.size(); ++place) column[place] = column[kept[place]];
    column.resize(kept.size());
  };
  for (size_t index = 0; index < copy.values.size(); ++index) {
    if (schema.features[index].scope != Scope::kUser) keep(copy.values[index]);
  }
  if (!copy.times.empty()) keep(copy.times);
  return copy;
}

template <class Work>
auto blaming(const char* field, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw Refusal(field, error.message());
  }
}

size_t column_for(const char* field, const Catalogue& catalogue, const std::string& name) {
  return blaming(field, [&] { return data::column_named(catalogue.columns(), name, field); });
}

void remove_repeats(std::vector<std::string>& ids) {
  if (ids.size() < 2) return;
  std::unordered_set<std::string> seen;
  std::erase_if(ids, [&](const std::string& id) { return !seen.insert(id).second; });
}

}  // namespace

std::string cache_owner(const std::string& user) {
  return 'u' + user;
}

Translator::Translator(const model::ModelConfig& config, const model::Vocabulary& vocabulary,
                       const data::Interactions& log, const Catalogue& catalogue,
                       FilterCache& filters, bool has_signals, int most_top)
    : config_(config),
      vocabulary_(vocabulary),
      catalogue_(catalogue),
      filters_(filters),
      has_signals_(has_signals),
      knows_popularity_(has_signals || log.event_count() > 0),
      most_top_(most_top),
      histories_(config, vocabulary, log, catalogue) {
  if (config.ranking) outputs_ = output_names(*config.ranking, vocabulary.tasks);
}

Query Translator::query_for(Action action, const Request& request, const UserChanges* changes,
                            Answer& answer) {
  check_suits_model(action, request);
  for (const std::string& name : request.show) column_for("show", catalogue_, name);
  Query query = action == Action::kSimilar ? query_of_item(request)
                                           : query_of_history(action, request, changes, answer);
  note_unknown_items(request.history.items, answer);
  if (action == Action::kRank) {
    note_unknown_items(request.candidates, answer);
    query.candidates.reserve(request.candidates.size());
    for (const std::string& id : request.candidates) {
      query.candidates.push_back(catalogue_.find(id).value_or(model::kUnknown));
    }
  } else {
    add_search(request, query, answer);
  }
  remove_repeats(answer.unknown_items);
  return query;
}

Query Translator::query_of_history(Action action, const Request& request,
                                   const UserChanges* changes, Answer& answer) {
  const bool may_be_popular = request.or_popular && action == Action::kRecommend;
  if (may_be_popular && !knows_popularity_) {
    throw Refusal("or_popular", {"{} needs counts of events, and this export has no counted "
                                 "signals; ask its run",
                                 option("or_popular")});
  }
  answer.popular = may_be_popular && request.user && !histories_.is_known(*request.user, changes);
  if (answer.popular) return {.wants_popular = true};
  IndexedHistory own;
  IndexedHistory::View history = history_of(request, changes, own);
  if (history.items().empty() && !config_.ranking) {
    if (!may_be_popular) refuse_empty_history(request);
    answer.popular = true;
    return {.wants_popular = true};
  }

  IndexedHistory ordered;
  if (config_.baskets) history = with_baskets_in_order(config_.schema, std::move(history), ordered);

  Query query{.sequence = sequence_of(history, request)};
  if (has_signals_) query.latest = latest_of(config_.schema, history, signals::kOwnEvents);
  // For the trends, a history without times has only just happened.
  if (!request.user && request.history.times.empty()) {
    for (int64_t& time : query.latest.times) time += kEndOfTime;
  }
  note_unknown_features(query.sequence.history, answer);
  if (action == Action::kRecommend && !request.include_seen.value_or(config_.offers_seen)) {
    query.excluded.assign(history.items().begin(), history.items().end());
  }
  return query;
}

// A view of the log, or else of `own`: another thread may merge the same user's changes meanwhile.
IndexedHistory::View Translator::history_of(const Request& request, const UserChanges* changes,
                                            IndexedHistory& own) {
  if (!request.user) {
    own = histories_.of_request(request.history);
    return own.view();
  }
  if (changes == nullptr) return histories_.of_user(*request.user, nullptr);
  const std::scoped_lock lock(remembering_);
  own = IndexedHistory::copy_of(histories_.of_user(*request.user, changes));
  return own.view();
}

Query Translator::query_of_item(const Request& request) const {
  const std::optional<int32_t> item = catalogue_.find(request.item);
  if (item && catalogue_.has_vector(*item)) return {.excluded = {*item}, .similar_to = item};
  throw Refusal("item",
                {"the model has no vector for the item {}; spell items as the log does, like {}",
                 cite(request.item), cite(catalogue_.id(0))},
                Refusal::Kind::kUnknownUser);
}

void Translator::add_search(const Request& request, Query& query, Answer& answer) {
  query.top = std::min(request.top, catalogue_.known());
  if (query.top > most_top_) {
    throw Refusal("top", {"{} is {}, and the limit is {}", option("top"), request.top, most_top_});
  }
  note_unknown_items(request.exclude, answer);
  std::vector<int32_t>& excluded = query.excluded;
  std::ranges::copy(known_of(request.exclude), std::back_inserter(excluded));
  if (std::ssize(excluded) > catalogue_.known()) {
    std::ranges::sort(excluded);
    excluded.erase(std::unique(excluded.begin(), excluded.end()), excluded.end());
  }

  Filter& filter = query.filter;
  if (request.only) {
    filter.only = known_of(*request.only);
    if (filter.only->size() < request.only->size()) note_unknown_items(*request.only, answer);
  }
  filter.where = request.where;
  if (!filter.where.empty()) {
    const std::scoped_lock lock(remembering_);
    blaming("where", [&] { filters_.check(filter.where); });
  }
  for (const auto& [name, most] : request.cap) {
    const size_t column = column_for("cap", catalogue_, name);
    if (catalogue_.columns().columns[column].type == data::AttributeType::kVector) {
      throw Refusal("cap", {"{} names {}, which holds vectors", option("cap"), cite(name)});
    }
    filter.caps.push_back({column, most});
  }
}

void Translator::complete(Action action, const Request& request, Scores scores,
                          Answer& answer) const {
  answer.scores = config_.ranking ? probabilities_of(*config_.ranking, scores.values)
                                  : std::move(scores.values);
  if (!std::ranges::all_of(answer.scores, [](float score) { return std::isfinite(score); })) {
    throw Error("the model's scores are not numbers: its weights have diverged");
  }
  answer.outputs = outputs_;
  if (action == Action::kRank) answer.items = request.candidates;
  answer.items.reserve(scores.items.size());
  for (const int32_t item : scores.items) answer.items.emplace_back(catalogue_.id(item));
  for (const std::string& name : request.show) {
    const size_t column = column_for("show", catalogue_, name);
    std::vector<Cell>& cells = answer.columns[name] = {};
    for (const std::string& id : answer.items) cells.push_back(catalogue_.cell(id, column));
  }
}

Answer Translator::unknowns_of(const History& events) const {
  Answer answer{.unknown_features = histories_.unknown_features(events)};
  note_unknown_items(events.items, answer);
  remove_repeats(answer.unknown_items);
  return answer;
}

void Translator::check_suits_model(Action action, const Request& request) const {
  if (action != Action::kRank && config_.ranking) {
    throw Refusal("", "this is a ranking model: it ranks candidates, and cannot recommend");
  }
  if (request.query_time && config_.time_bias != model::TimeBias::kNextEvent) {
    throw Refusal("query_time",
                  {"{} would have no effect: only a model trained with NetworkArgs.time_bias = "
                   "\"next_event\" reads it",
                   option("query_time")});
  }
}

void Translator::refuse_empty_history(const Request& request) const {
  const char* field = request.user ? "user" : "history";
  if (!request.user && request.history.items.empty()) {
    throw Refusal(field,
                  {"{} is empty, and a retrieval model needs at least one item", option(field)});
  }
  throw Refusal(field,
                {"{} has no item that the model knows; spell items as the log does, like '{}'",
                 option(field), vocabulary_.items()[0]},
                request.user ? Refusal::Kind::kUnknownUser : Refusal::Kind::kInvalid);
}

// The latest events that the model has room for.
Sequence Translator::sequence_of(const IndexedHistory::View& history,
                                 const Request& request) const {
  Sequence sequence;
  const auto window_of = [&](const IndexedHistory::View& events) {
    return latest_of(config_.schema, events,
                     config_.events_read(std::ssize(events.items()), config_.history_room()));
  };
  IndexedHistory& read = sequence.history = window_of(history);
  const auto lacks_vector = [&](int32_t item) { return !catalogue_.has_vector(item); };
  if (!config_.ranking && std::ranges::any_of(read.values.front(), lacks_vector)) {
    const IndexedHistory readable = with_vectors(config_.schema, catalogue_, history);
    read = window_of(readable.view());
  }
  sequence.entangled = config_.time_encoding || config_.contexts_read_history();
  if (!config_.reads_times()) read.times.clear();
  if (!read.times.empty()) {
    const int64_t last = read.times.back();
    if (config_.time_bias == model::TimeBias::kNextEvent) {
      read.times.push_back(
          std::max(last, request.query_time.value_or(last + vocabulary_.usual_gap)));
    }
    // Times reach the kernels as 32 bits of seconds from the latest, and so saturate after 68
    // years.
    sequence.entangled = sequence.entangled || last - read.times.front() > INT32_MAX;
  }
  sequence.owner = request.user
                       ? cache_owner(*request.user)
                       : owner_by_content(read, kNamingTokens / config_.schema.tokens_per_event());
  return sequence;
}

// The contexts first.
void Translator::note_unknown_features(const IndexedHistory& read, Answer& answer) const {
  for (const Scope scope : {Scope::kUser, Scope::kEvent, Scope::kDetail}) {
    for (size_t index = 1; index < read.values.size(); ++index) {
      const model::Feature& feature = config_.schema.features[index];
      if (feature.scope == scope && std::ranges::count(read.values[index], model::kUnknown) > 0) {
        answer.unknown_features.push_back(feature.name);
      }
    }
  }
}

void Translator::note_unknown_items(std::span<const std::string> items, Answer& answer) const {
  std::ranges::copy_if(items, std::back_inserter(answer.unknown_items),
                       [&](const std::string& item) { return !catalogue_.find(item); });
}

std::vector<int32_t> Translator::known_of(std::span<const std::string> items) const {
  std::vector<int32_t> known;
  known.reserve(items.size());
  for (const std::string& id : items) {
    if (const std::optional<int32_t> item = catalogue_.find(id)) known.push_back(*item);
  }
  return known;
}

}  // namespace hastu::infer
