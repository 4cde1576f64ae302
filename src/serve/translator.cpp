#include "serve/translator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/random.h"
#include "data/log/id_key.h"
#include "model/divergence.h"
#include "train/ranker.h"
#include "train/ranking_metrics.h"

namespace hastu::serve {
namespace {

constexpr size_t kNamingTokens = 32;

// A history without a user is known by how it starts, so it finds its entry again when it has
// grown.
std::string owner_by_content(const std::vector<Token>& tokens) {
  RandomKey hash(0);
  for (const Token& token : std::span(tokens).first(std::min(tokens.size(), kNamingTokens))) {
    hash = hash.child(token.key);
  }
  return fmt::format("h{:014x}", hash.bits(0) >> 8);
}

void remove_repeats(std::vector<std::string>& ids) {
  std::unordered_set<std::string> seen;
  std::erase_if(ids, [&](const std::string& id) { return !seen.insert(id).second; });
}

}  // namespace

std::string cache_owner(const std::string& user) {
  return 'u' + user;
}

Translator::Keys::Keys(const data::IdMap& ids) : keys_(data::keys_of(ids)) {
  keys_.insert(keys_.begin(), data::key_of(data::kUnknownId));
}

Translator::Translator(const model::ModelConfig& config, const data::Interactions& log)
    : config_(config), log_(log), histories_(config, log), context_keys_(config.context_tokens()) {
  if (config.features) item_keys_ = Keys(log.item_ids);
  if (config.tokens_per_event() > 1) action_keys_ = Keys(log.actions.value().ids);
  for (size_t context = 0; context < context_keys_.size(); ++context) {
    context_keys_[context] = Keys(log.contexts.at(context).ids);
  }
  if (config.ranking) outputs_ = train::column_names(*config.ranking, log);
}

Query Translator::query_for(Action action, const Request& request, const Users& users,
                            Answer& answer) {
  if (action == Action::kRecommend && config_.ranking) {
    throw Refusal("", "this is a ranking model: it ranks candidates, and cannot recommend");
  }
  if (request.query_time && config_.time_bias != model::TimeBias::kNextEvent) {
    throw Refusal("query_time",
                  "'query_time' would have no effect: only a model trained with "
                  "NetworkArgs.time_bias = \"next_event\" reads it");
  }
  const IndexedHistory given = histories_.of_request(request.history);
  const IndexedHistory::View history =
      request.user ? histories_.of_user(*request.user, users.find(*request.user)) : given.view();
  if (history.items.empty() && !config_.ranking) {
    if (!request.user && request.history.items.empty()) {
      throw Refusal("history", "'history' is empty, and a retrieval model needs at least one item");
    }
    const char* field = request.user ? "user" : "history";
    throw Refusal(
        field,
        fmt::format("'{}' has no item that the model knows; spell items as the log does, like '{}'",
                    field, log_.item_ids[0]),
        request.user ? Refusal::Kind::kUnknownUser : Refusal::Kind::kInvalid);
  }
  Query query{.history = sequence_of(history, request, answer)};
  note_unknown(request.history.items, answer);
  note_unknown(action == Action::kRank ? request.candidates : request.exclude, answer);
  remove_repeats(answer.unknown_items);

  if (action == Action::kRank) {
    query.candidates.reserve(request.candidates.size());
    for (const std::string& id : request.candidates) {
      const int32_t item = log_.item_ids.find(id).value_or(kUnknown);
      query.candidates.push_back(config_.ranking ? item_key(item) : item);
    }
    return query;
  }
  query.top = std::min(request.top, log_.item_count());
  if (query.top > kMaxTop) {
    throw Refusal("top", fmt::format("'top' is {}, and the limit is {}", request.top, kMaxTop));
  }
  query.excluded = excluded_by(request, history.items);
  return query;
}

void Translator::complete(Action action, const Request& request, Scores scores,
                          Answer& answer) const {
  answer.scores = config_.ranking ? train::probabilities_of(*config_.ranking, scores.values)
                                  : std::move(scores.values);
  if (!std::ranges::all_of(answer.scores, [](float score) { return std::isfinite(score); })) {
    throw Error(model::kDiverged);
  }
  answer.outputs = outputs_;
  if (action == Action::kRank) answer.items = request.candidates;
  answer.items.reserve(scores.items.size());
  for (const int32_t item : scores.items) answer.items.emplace_back(log_.item_ids[item]);
}

Answer Translator::unknowns_of(const History& events) const {
  Answer answer;
  note_unknown(events.items, answer);
  remove_repeats(answer.unknown_items);
  if (config_.tokens_per_event() > 1 && events.actions.size() < events.items.size()) {
    answer.unknown_features.push_back(log_.actions->name);
  }
  for (const data::Feature& context : log_.contexts) {
    const auto given = events.contexts.find(context.name);
    if (given == events.contexts.end() || context.ids.find(given->second)) continue;
    answer.unknown_features.push_back(context.name);
  }
  return answer;
}

// As ops::assemble_batch() lays a window out.
Sequence Translator::sequence_of(const IndexedHistory::View& history, const Request& request,
                                 Answer& answer) const {
  const int64_t end = std::ssize(history.items);
  const int64_t first = std::max<int64_t>(end - config_.history_room(), 0);
  const auto time_of = [&](int64_t event) {
    return config_.reads_times() && event < end ? history.times[event] : 0;
  };
  const auto query_time_of = [&](int64_t event) {
    if (config_.time_bias != model::TimeBias::kNextEvent) return time_of(event);
    if (event + 1 < end) return time_of(event + 1);
    return std::max(time_of(event),
                    request.query_time.value_or(time_of(event) + histories_.usual_gap()));
  };

  Sequence sequence;
  std::vector<Token>& tokens = sequence.tokens;
  tokens.reserve(history.contexts.size() + (end - first) * config_.tokens_per_event());
  for (size_t context = 0; context < history.contexts.size(); ++context) {
    const int32_t value = history.contexts[context];
    tokens.push_back({context_keys_[context][value], time_of(first)});
    if (value == kUnknown) answer.unknown_features.push_back(log_.contexts[context].name);
  }
  bool lacks_actions = false;
  for (int64_t event = first; event < end; ++event) {
    tokens.push_back({item_key(history.items[event]), time_of(event), query_time_of(event)});
    if (history.actions.empty()) continue;
    tokens.push_back({action_keys_[history.actions[event]], time_of(event)});
    lacks_actions |= history.actions[event] == kUnknown;
  }
  if (lacks_actions) answer.unknown_features.push_back(log_.actions->name);

  // Times reach the kernels as 32 bits of seconds from the latest, and so saturate after 68 years.
  const bool saturates = !tokens.empty() && tokens.back().time - tokens.front().time > INT32_MAX;
  const std::optional<model::Features>& features = config_.features;
  sequence.entangled =
      saturates || (features && (features->time_encoding ||
                                 (features->contexts_see_history && !history.contexts.empty())));
  sequence.owner = request.user ? cache_owner(*request.user) : owner_by_content(tokens);
  return sequence;
}

void Translator::note_unknown(std::span<const std::string> items, Answer& answer) const {
  std::ranges::copy_if(items, std::back_inserter(answer.unknown_items),
                       [&](const std::string& item) { return !log_.item_ids.find(item); });
}

std::vector<int32_t> Translator::excluded_by(const Request& request,
                                             std::span<const int32_t> seen) const {
  std::vector<int32_t> excluded;
  if (!request.include_seen) excluded.assign(seen.begin(), seen.end());
  for (const std::string& id : request.exclude) {
    if (const std::optional<int32_t> item = log_.item_ids.find(id)) excluded.push_back(*item);
  }
  if (std::ssize(excluded) > log_.item_count()) {
    std::ranges::sort(excluded);
    excluded.erase(std::unique(excluded.begin(), excluded.end()), excluded.end());
  }
  return excluded;
}

}  // namespace hastu::serve
