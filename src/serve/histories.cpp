#include "serve/histories.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "data/log/action_spelling.h"
#include "serve/request.h"
#include "train/recommender.h"

namespace hastu::serve {
namespace {

bool has_event(const IndexedHistory::View& history, int32_t item, int64_t time) {
  const auto same_time = std::ranges::equal_range(history.times, time);
  const auto items =
      history.items.subspan(same_time.begin() - history.times.begin(), same_time.size());
  return std::ranges::find(items, item) != items.end();
}

}  // namespace

Histories::Histories(const model::ModelConfig& config, const data::Interactions& log)
    : config_(config),
      log_(log),
      reads_actions_(config.tokens_per_event() > 1),
      usual_gap_(config.reads_times() ? train::median_gap(log) : 0) {}

IndexedHistory Histories::of_request(const History& history) const {
  if (!history.times.empty() && !config_.reads_times()) {
    throw Refusal("times", "'times' would have no effect: the model was trained without times");
  }
  if (!history.actions.empty() && !reads_actions_) {
    throw Refusal("actions", "'actions' would have no effect: the model was trained without them");
  }
  check_features(history);
  IndexedHistory indexed{.contexts = in_log({}).contexts};
  read_contexts(history, indexed.contexts);
  for (int64_t event = 0; event < std::ssize(history.items); ++event) {
    const int32_t item = log_.item_ids.find(history.items[event]).value_or(kUnknown);
    if (item == kUnknown && !config_.ranking) continue;
    indexed.items.push_back(item);
    indexed.times.push_back(history.times.empty() ? event * usual_gap_ : history.times[event]);
    if (reads_actions_) indexed.actions.push_back(action_of(history, event));
  }
  return indexed;
}

IndexedHistory::View Histories::of_user(const std::string& user, const UserChanges* changes) {
  check_known(user, changes, "post their events, or send a 'history'");
  IndexedHistory::View logged = in_log(index_in_log(user, changes));
  if (changes == nullptr) return logged;

  const auto [entry, is_new] = merged_.try_emplace(user);
  IndexedHistory& history = entry->second.history;
  if (is_new) {
    history = {.items = {logged.items.begin(), logged.items.end()},
               .actions = {logged.actions.begin(), logged.actions.end()},
               .contexts = logged.contexts,
               .times = {logged.times.begin(), logged.times.end()}};
  }
  read_contexts(changes->added, history.contexts);
  merge(changes->added, logged, entry->second);
  return history.view();
}

void Histories::check_known(const std::string& user, const UserChanges* changes,
                            std::string_view advice) const {
  if (is_known(user, changes)) return;
  throw Refusal("user", fmt::format("user '{}' is unknown: {}", user, advice),
                Refusal::Kind::kUnknownUser);
}

// An event without a time happens now, and in any case last.
void Histories::complete(const std::string& user, const UserChanges* changes, History& events) {
  check_features(events);
  if (!events.times.empty()) return;
  int64_t time = std::time(nullptr);
  if (is_known(user, changes)) {
    const std::span<const int64_t> times = of_user(user, changes).times;
    if (!times.empty()) time = std::max(time, times.back());
  }
  events.times.assign(events.items.size(), time);
}

std::optional<int32_t> Histories::index_in_log(const std::string& user,
                                               const UserChanges* changes) const {
  if (changes != nullptr && changes->hides_log) return {};
  return log_.user_ids.find(user);
}

bool Histories::is_known(const std::string& user, const UserChanges* changes) const {
  return index_in_log(user, changes) ||
         (changes != nullptr && !(changes->added.items.empty() && changes->added.contexts.empty()));
}

IndexedHistory::View Histories::in_log(std::optional<int32_t> user) const {
  IndexedHistory::View view{.contexts = std::vector(config_.context_tokens(), kUnknown)};
  if (!user) return view;
  view.items = log_.items_of(*user);
  view.times = log_.times_of(*user);
  if (reads_actions_) {
    view.actions = std::span(log_.actions->values).subspan(log_.offsets[*user], log_.length(*user));
  }
  for (size_t context = 0; context < view.contexts.size(); ++context) {
    view.contexts[context] = log_.contexts[context].values[*user];
  }
  return view;
}

// Actions and the contexts' columns are few and fixed, so an unknown one is a mistake.
void Histories::check_features(const History& history) const {
  for (const std::string& action : history.actions) {
    if (!reads_actions_ || action.empty() || data::find_action(log_.actions->ids, action)) continue;
    throw Refusal(
        "actions",
        fmt::format("'actions' has '{}', and the run's log has no such action; spell them "
                    "as it does, like '{}'",
                    action, log_.actions->ids[0]));
  }
  const auto read = std::span(log_.contexts).first(config_.context_tokens());
  for (const auto& [column, value] : history.contexts) {
    if (std::ranges::count(read, column, &data::Feature::name) > 0) continue;
    std::string columns;
    for (const data::Feature& context : read)
      columns += (columns.empty() ? "" : ", ") + context.name;
    throw Refusal("contexts", fmt::format("'contexts' has '{}', and the model reads {}",
                                          column.substr(0, kMaxIdBytes),
                                          columns.empty() ? "no contexts" : columns));
  }
}

void Histories::read_contexts(const History& history, std::vector<int32_t>& contexts) const {
  for (size_t context = 0; context < contexts.size(); ++context) {
    const data::Feature& feature = log_.contexts[context];
    const auto given = history.contexts.find(feature.name);
    if (given == history.contexts.end()) continue;
    contexts[context] = feature.ids.find(given->second).value_or(kUnknown);
  }
}

// An event that the log has too counts once, since a later run may have been trained on it.
void Histories::merge(const History& added, const IndexedHistory::View& logged,
                      Merged& merged) const {
  IndexedHistory& history = merged.history;
  for (size_t& event = merged.added; event < added.items.size(); ++event) {
    const int32_t item = log_.item_ids.find(added.items[event]).value_or(kUnknown);
    const int64_t time = added.times[event];
    if ((item == kUnknown && !config_.ranking) || has_event(logged, item, time)) continue;
    int64_t place = std::ssize(history.items);
    if (log_.has_times()) {
      place = std::ranges::upper_bound(history.times, time) - history.times.begin();
      history.times.insert(history.times.begin() + place, time);
    }
    history.items.insert(history.items.begin() + place, item);
    if (reads_actions_) {
      history.actions.insert(history.actions.begin() + place, action_of(added, event));
    }
  }
}

int32_t Histories::action_of(const History& history, size_t event) const {
  if (event >= history.actions.size()) return kUnknown;
  return data::find_action(log_.actions->ids, history.actions[event]).value_or(kUnknown);
}

}  // namespace hastu::serve
