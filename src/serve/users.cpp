#include "serve/users.h"

#include <algorithm>

namespace hastu::serve {
namespace {

constexpr size_t kBytesPerUser = 512;
constexpr size_t kBytesPerEntry = 128;

size_t bytes_of_contexts(const History& history) {
  size_t bytes = 0;
  for (const auto& [column, value] : history.contexts) bytes += kBytesPerEntry + value.size();
  return bytes;
}

size_t bytes_of_events(const History& history) {
  size_t bytes = kBytesPerEntry * history.items.size();
  for (const std::string& item : history.items) bytes += item.size();
  for (const std::string& action : history.actions) bytes += action.size();
  return bytes;
}

size_t bytes_of_user(const std::string& user, const History& events) {
  return kBytesPerUser + user.size() + bytes_of_events(events) + bytes_of_contexts(events);
}

}  // namespace

size_t bytes_of(const state::Change& change) {
  if (const auto* post = std::get_if<state::Post>(&change)) {
    return bytes_of_user(post->user, post->events);
  }
  const auto* item = std::get_if<state::ItemChange>(&change);
  return kBytesPerEntry + (item != nullptr ? item->item.size() + item->cells.size() : 0);
}

Users::Users(const data::Interactions& log, state::Erasures erasures)
    : log_(log), erasures_(std::move(erasures)) {}

const UserChanges& Users::add(const std::string& user, const History& events) {
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  const auto found = changes_.find(user);
  UserChanges& changes = found != changes_.end() ? found->second : start(user);
  History& added = changes.added;
  if (!events.actions.empty()) added.actions.resize(added.items.size());
  append(added.actions, events.actions);
  append(added.items, events.items);
  append(added.times, events.times);
  for (const int64_t time : events.times) changes.latest_time = std::max(changes.latest_time, time);

  bytes_ -= bytes_of_contexts(added);
  for (const auto& [column, value] : events.contexts) added.contexts[column] = value;
  bytes_ += bytes_of_events(events) + bytes_of_contexts(added);
  return changes;
}

std::optional<std::string> Users::erase(const state::Erasure& erasure) {
  erasures_.add(erasure);
  const auto id = ids_.extract(erasure.user_key);
  if (!id) return std::nullopt;
  bytes_ -= bytes_of_user(id.mapped(), changes_.extract(id.mapped()).mapped().added);
  return id.mapped();
}

// An erasure does not name its user, who is recognised when they are asked for.
const UserChanges* Users::find(const std::string& user) {
  if (const auto found = changes_.find(user); found != changes_.end()) return &found->second;
  return erasures_.until(user) && log_.user_ids.find(user) ? &start(user) : nullptr;
}

size_t Users::bytes() const {
  return bytes_ + kBytesPerEntry * erasures_.size();
}

UserChanges& Users::start(const std::string& user) {
  ids_.emplace(state::key_of_user(user), user);
  bytes_ += bytes_of_user(user, {});
  const std::optional<int32_t> logged = log_.user_ids.find(user);
  return changes_[user] = {.is_erased = erasures_.until(user).has_value(),
                           .erased_events = logged ? erasures_.hidden_events(log_, *logged) : 0};
}

}  // namespace hastu::serve
