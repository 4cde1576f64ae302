#include "infer/histories.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "core/text.h"
#include "data/log/action_spelling.h"
#include "infer/request.h"

namespace hastu::infer {
namespace {

using model::kUnknown;
using model::Scope;

// Puts each of `fresh`, in `order`, before the old value at its place. The places do not fall.
template <class T>
void insert_all(std::vector<T>& values, const std::vector<T>& fresh, std::span<const int32_t> order,
                std::span<const int64_t> places) {
  int64_t unmoved = std::ssize(values);
  values.resize(values.size() + fresh.size());
  for (int64_t index = std::ssize(order) - 1; index >= 0; --index) {
    const auto place = values.begin() + places[index];
    std::move_backward(place, values.begin() + unmoved, values.begin() + unmoved + index + 1);
    place[index] = fresh[order[index]];
    unmoved = places[index];
  }
}

}  // namespace

Histories::Histories(const model::ModelConfig& config, const model::Vocabulary& vocabulary,
                     const data::Interactions& log, const Catalogue& catalogue)
    : config_(config), vocabulary_(vocabulary), log_(log), catalogue_(catalogue) {
  for (const model::Feature& feature : config.schema.features) {
    Source& source = sources_.emplace_back(Source{feature, vocabulary.ids_of(feature)});
    if (log.user_count() > 0) source.logged = model::column_of(log, feature).values;
  }
}

// Without times, the events are one usual gap apart.
IndexedHistory Histories::of_request(const History& history) const {
  if (!history.times.empty() && !config_.reads_times()) {
    throw Refusal(
        "times", {"{} would have no effect: the model was trained without times", option("times")});
  }
  if (!history.actions.empty() && !config_.schema.has(Scope::kEvent)) {
    throw Refusal("actions", {"{} would have no effect: the model was trained without actions",
                              option("actions")});
  }
  check_features(history);
  IndexedHistory indexed = IndexedHistory::copy_of(in_log({}));
  read_contexts(history, indexed);
  for (int64_t event = 0; event < std::ssize(history.items); ++event) {
    const int32_t item = catalogue_.find(history.items[event]).value_or(kUnknown);
    if (item == kUnknown && !config_.ranking) continue;
    append_event(history, event, item, indexed);
    indexed.times.push_back(history.times.empty() ? event * vocabulary_.usual_gap
                                                  : history.times[event]);
  }
  return indexed;
}

IndexedHistory::View Histories::of_user(const std::string& user, const UserChanges* changes) {
  const std::optional<int32_t> index = index_in_log(user, changes);
  if (!index && !is_known(user, changes)) {
    throw Refusal(
        "user", {"user '{}' is unknown: post their events, or send a {}", user, option("history")},
        Refusal::Kind::kUnknownUser);
  }
  IndexedHistory::View logged = in_log(index, changes != nullptr ? changes->erased_events : 0);
  if (changes == nullptr) return logged;
  const auto [entry, is_new] = merged_.try_emplace(user);
  if (is_new || entry->second.known_items.value_or(INT32_MAX) < catalogue_.known()) {
    entry->second = {.history = IndexedHistory::copy_of(logged)};
  }
  if (!index && !changes->is_erased && vocabulary_.user_attributes() != nullptr) {
    read_contexts({.contexts = {{model::kUserContext, user}}}, entry->second.history);
  }
  read_contexts(changes->added, entry->second.history);
  merge(changes->added, entry->second);
  return entry->second.history.view();
}

bool Histories::is_known(const std::string& user, const UserChanges* changes) const {
  return index_in_log(user, changes) ||
         (changes != nullptr && !(changes->added.items.empty() && changes->added.contexts.empty()));
}

// An event without a time happens now, and in any case last. Where events of one time would be a
// basket, each is a second after the one before.
void Histories::complete(const std::string& user, const UserChanges* changes, History& events) {
  check_features(events);
  if (!events.times.empty()) return;
  const int64_t gap = config_.baskets ? 1 : 0;
  int64_t time = std::time(nullptr);
  if (is_known(user, changes)) {
    const std::span<const int64_t> times = of_user(user, changes).times;
    if (!times.empty()) time = std::max(time, times.back() + gap);
  }
  for (; events.times.size() < events.items.size(); time += gap) events.times.push_back(time);
}

std::vector<std::string> Histories::unknown_features(const History& events) const {
  std::vector<std::string> names;
  for (const Source& source : sources_) {
    const model::Feature& feature = source.feature;
    const auto given = events.contexts.find(feature.name);
    if (feature.scope == Scope::kUser
            ? given != events.contexts.end() && !source.ids.find(given->second)
            : feature.scope != Scope::kItem && events.actions.size() < events.items.size()) {
      names.push_back(feature.name);
    }
  }
  return names;
}

std::optional<int32_t> Histories::index_in_log(const std::string& user,
                                               const UserChanges* changes) const {
  const std::optional<int32_t> index = log_.user_ids.find(user);
  if (index && changes != nullptr && changes->erased_events == log_.length(*index)) return {};
  return index;
}

// Without a user: no events, and unknown contexts.
IndexedHistory::View Histories::in_log(std::optional<int32_t> user, int64_t erased) const {
  IndexedHistory::View view;
  view.values.reserve(sources_.size());
  for (const Source& source : sources_) {
    if (source.feature.scope == Scope::kUser) {
      view.values.push_back(user ? source.logged.subspan(*user, 1) : std::span(&kUnknown, 1));
    } else {
      view.values.push_back(
          user ? source.logged.subspan(log_.offsets[*user] + erased, log_.length(*user) - erased)
               : std::span<const int32_t>());
    }
  }
  if (user && log_.has_times()) view.times = log_.times_of(*user).subspan(erased);
  return view;
}

// Actions and the contexts' columns are few and fixed, so an unknown one is a mistake.
void Histories::check_features(const History& history) const {
  std::vector<std::string_view> contexts;
  for (const Source& source : sources_) {
    if (source.feature.scope == Scope::kUser) contexts.push_back(source.feature.name);
    if (source.feature.scope != Scope::kEvent) continue;
    for (const std::string& action : history.actions) {
      if (action.empty() || data::find_action(source.ids, part_for(1, action))) continue;
      throw Refusal(
          "actions",
          {"{} has '{}', and the run's log has no such action; spell them as it does, like '{}'",
           option("actions"), action, source.ids[0]});
    }
  }
  for (const auto& [column, value] : history.contexts) {
    if (std::ranges::count(contexts, column) > 0) continue;
    throw Refusal("contexts", {"{} has {}, and the model reads {}", option("contexts"),
                               cite(column), contexts.empty() ? "no contexts" : list_of(contexts)});
  }
}

void Histories::read_contexts(const History& from, IndexedHistory& to) const {
  for (size_t index = 0; index < sources_.size(); ++index) {
    const Source& source = sources_[index];
    const auto given = from.contexts.find(source.feature.name);
    if (source.feature.scope != Scope::kUser || given == from.contexts.end()) continue;
    to.values[index] = {source.ids.find(given->second).value_or(kUnknown)};
  }
}

// In the schema, the action follows the item, and the details follow the action.
std::string_view Histories::part_for(size_t feature, std::string_view action) const {
  return config_.schema.has(Scope::kDetail) ? data::part_of_action(action, feature - 1) : action;
}

void Histories::append_event(const History& from, size_t event, int32_t item,
                             IndexedHistory& to) const {
  for (size_t index = 0; index < sources_.size(); ++index) {
    const Source& source = sources_[index];
    if (source.feature.scope == Scope::kUser) continue;
    int32_t value = source.feature.scope == Scope::kItem ? item : kUnknown;
    if (source.feature.scope != Scope::kItem && event < from.actions.size()) {
      value =
          data::find_action(source.ids, part_for(index, from.actions[event])).value_or(kUnknown);
    }
    to.values[index].push_back(value);
  }
}

// Each event goes after those of its time. However many are late, the history is moved once.
void Histories::merge(const History& added, Merged& merged) const {
  if (merged.added == added.items.size()) return;
  IndexedHistory fresh;
  fresh.values.resize(sources_.size());
  for (size_t& event = merged.added; event < added.items.size(); ++event) {
    const int32_t item = catalogue_.find(added.items[event]).value_or(kUnknown);
    if (item == kUnknown) merged.known_items = catalogue_.known();
    if (item == kUnknown && !config_.ranking) continue;
    append_event(added, event, item, fresh);
    fresh.times.push_back(added.times[event]);
  }

  IndexedHistory& history = merged.history;
  std::vector<int32_t> order(fresh.times.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<int64_t> places(order.size(), history.length());
  if (vocabulary_.has_times) {
    std::ranges::stable_sort(order, {}, [&](int32_t event) { return fresh.times[event]; });
    std::ranges::transform(order, places.begin(), [&](int32_t event) {
      return std::ranges::upper_bound(history.times, fresh.times[event]) - history.times.begin();
    });
    insert_all(history.times, fresh.times, order, places);
  }
  for (size_t index = 0; index < sources_.size(); ++index) {
    if (sources_[index].feature.scope == Scope::kUser) continue;
    insert_all(history.values[index], fresh.values[index], order, places);
  }
}

}  // namespace hastu::infer
