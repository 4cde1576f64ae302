#include "train/update/posted_log.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "data/log/action_spelling.h"
#include "infer/items/item_change.h"
#include "model/vocabulary.h"

namespace hastu::train {
namespace {

struct PostedEvent {
  int64_t time;
  int32_t item;
  std::string_view action;  // with any details
};

struct PostedUser {
  std::vector<PostedEvent> events;
  std::map<std::string, std::string> contexts;
};

constexpr double kLeastShareOfALabel = 0.99;  // of an action's events

// By action: the label that it stands for, or else model::kUnknown.
std::vector<int32_t> labels_of_actions(const data::Interactions& log) {
  if (!log.actions || log.labels.empty()) return {};
  std::map<std::pair<int32_t, int32_t>, double> counts;
  std::vector<double> totals(log.actions->ids.size());
  for (int64_t event = 0; event < log.event_count(); ++event) {
    ++counts[{log.actions->values[event], log.labels[event]}];
    ++totals[log.actions->values[event]];
  }
  std::vector<int32_t> labels(totals.size(), model::kUnknown);
  for (const auto& [pair, count] : counts) {
    if (count >= kLeastShareOfALabel * totals[pair.first]) labels[pair.first] = pair.second;
  }
  return labels;
}

// Writes the longer log, user by user. It takes the IDs away from the old one.
class LogExtender {
 public:
  explicit LogExtender(data::Interactions& old)
      : old_(old), old_users_(old.user_count()), labels_(labels_of_actions(old)) {
    log_.user_ids = std::move(old.user_ids);
    log_.item_ids = std::move(old.item_ids);
    log_.tasks = old.tasks;
    log_.contexts = std::move(old.contexts);
    if (old.actions) log_.actions = {old.actions->name, std::move(old.actions->ids)};
    for (data::Feature& detail : old.details)
      log_.details.push_back({detail.name, std::move(detail.ids)});
    log_.items.reserve(old.items.size() * 9 / 8);
    log_.times.reserve(old.times.size() * 9 / 8);
  }

  void take(const state::Post& post) {
    const History& events = post.events;
    // A user has to have an event.
    if (events.items.empty() && !log_.user_ids.find(post.user)) {
      for (const auto& [column, value] : events.contexts) waiting_[post.user][column] = value;
      return;
    }
    PostedUser& user = users_[log_.user_ids.add(post.user)];
    if (auto earlier = waiting_.extract(post.user)) user.contexts = std::move(earlier.mapped());
    for (const auto& [column, value] : events.contexts) user.contexts[column] = value;
    for (size_t event = 0; event < events.items.size(); ++event) {
      user.events.push_back(
          {events.times[event], log_.item_ids.add(events.items[event]),
           event < events.actions.size() ? events.actions[event] : std::string_view()});
    }
  }

  PostedLog finish() && {
    for (int32_t user = 0; user < log_.user_count(); ++user) {
      int64_t next = user < old_users_ ? old_.offsets[user] : 0;
      const int64_t end = user < old_users_ ? old_.offsets[user + 1] : 0;
      if (const auto found = users_.find(user); found != users_.end()) {
        set_contexts(user, found->second.contexts);
        std::ranges::stable_sort(found->second.events, {}, &PostedEvent::time);
        for (const PostedEvent& event : found->second.events) {
          const int64_t first = next;
          while (next < end && (!old_.has_times() || old_.times[next] <= event.time)) ++next;
          copy_old(first, next);
          posted_.push_back({event.time, std::ssize(log_.items), user});
          add_event(event);
        }
      }
      copy_old(next, end);
      log_.offsets.push_back(std::ssize(log_.items));
    }
    std::ranges::sort(posted_);
    return {std::move(log_), std::move(posted_)};
  }

 private:
  void copy_old(int64_t first, int64_t end) {
    const auto copy = [&](const auto& from, auto& to) {
      if (!from.empty()) to.insert(to.end(), from.begin() + first, from.begin() + end);
    };
    copy(old_.items, log_.items);
    copy(old_.times, log_.times);
    copy(old_.labels, log_.labels);
    if (log_.actions) copy(old_.actions->values, log_.actions->values);
    for (size_t index = 0; index < log_.details.size(); ++index)
      copy(old_.details[index].values, log_.details[index].values);
  }

  static int32_t add_value(data::Feature& column, std::string_view value) {
    const std::optional<int32_t> known = data::find_action(column.ids, value);
    return column.values.emplace_back(known ? *known : column.ids.add(value));
  }

  void add_event(const PostedEvent& event) {
    log_.items.push_back(event.item);
    if (old_.has_times()) log_.times.push_back(event.time);
    size_t action = SIZE_MAX;
    if (log_.actions)
      action =
          add_value(*log_.actions,
                    log_.details.empty() ? event.action : data::part_of_action(event.action, 0));
    for (size_t index = 0; index < log_.details.size(); ++index)
      add_value(log_.details[index], data::part_of_action(event.action, index + 1));
    if (!old_.labels.empty())
      log_.labels.push_back(action < labels_.size() ? labels_[action] : model::kUnknown);
  }

  void set_contexts(int32_t user, const std::map<std::string, std::string>& given) {
    for (data::Feature& context : log_.contexts) {
      if (user >= old_users_) {
        context.values.push_back(
            context.ids.add(context.name == model::kUserContext ? log_.user_ids[user] : ""));
      }
      if (const auto found = given.find(context.name); found != given.end())
        context.values[user] = context.ids.add(found->second);
    }
  }

  const data::Interactions& old_;
  int32_t old_users_;
  std::vector<int32_t> labels_;
  data::Interactions log_;
  std::unordered_map<int32_t, PostedUser> users_;
  // The contexts of users who have no event yet.
  std::unordered_map<std::string, std::map<std::string, std::string>> waiting_;
  std::vector<Stamp> posted_;
};

}  // namespace

PostedLog with_posts(data::Interactions log, std::span<const state::Post> posts) {
  LogExtender extender(log);
  for (const state::Post& post : posts) extender.take(post);
  return std::move(extender).finish();
}

data::AttributeTable posted_rows(const model::Vocabulary& vocabulary,
                                 std::span<const state::ItemChange> changes) {
  const std::shared_ptr<const model::Attributes>& own = vocabulary.columns.front().attributes;
  if (!own) return {};
  const infer::Catalogue catalogue(vocabulary.items(), {own, &own->table},
                                   infer::Catalogue::NewItems::kNothing, vocabulary.items().size());
  std::vector<infer::ItemChange> cells;
  for (const state::ItemChange& change : changes) cells.push_back({change.item, change.cells});
  return infer::changed_rows(catalogue, cells, data::Missing::kSkip);
}

}  // namespace hastu::train
