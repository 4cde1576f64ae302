#include "serve/users.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "serve/json.h"

namespace hastu::serve {
namespace {

constexpr std::string_view kAdd = "add ";
constexpr std::string_view kErase = "erase ";
constexpr std::string_view kHide = "hide ";  // erases, and the log's events too
constexpr size_t kLeastWaste = 1 << 20;

// Near enough, with the containers' share and that of the model's own indices.
constexpr size_t kBytesPerUser = 512;
constexpr size_t kBytesPerEntry = 128;

size_t bytes_of(const std::map<std::string, std::string>& contexts) {
  size_t bytes = 0;
  for (const auto& [column, value] : contexts) bytes += kBytesPerEntry + value.size();
  return bytes;
}

size_t bytes_of(const History& history) {
  size_t bytes = kBytesPerEntry * history.items.size() + bytes_of(history.contexts);
  for (const std::string& item : history.items) bytes += item.size();
  for (const std::string& action : history.actions) bytes += action.size();
  return bytes;
}

std::string line_for(std::string_view verb, const std::string& user, const History& events = {}) {
  return std::string(verb) + change_json(user, events);
}

}  // namespace

Users::Users(const std::filesystem::path& state_folder, size_t max_bytes) : max_bytes_(max_bytes) {
  if (state_folder.empty()) return;
  journal_ = std::make_unique<Journal>(state_folder, [&](std::string_view line) { replay(line); });
  if (dead_bytes_ > 0) compact();
}

void Users::add(const std::string& user, const History& events) {
  if (bytes_ + kBytesPerUser + bytes_of(events) > max_bytes_) {
    throw Refusal("",
                  fmt::format("the added events have reached their limit of {}; train on them and "
                              "start afresh, erase users, or raise the limit",
                              byte_size(static_cast<double>(max_bytes_))),
                  Refusal::Kind::kFull);
  }
  if (journal_) journal_->append(line_for(kAdd, user, events));
  apply_add(user, events);
}

void Users::erase(const std::string& user, bool is_in_log) {
  const UserChanges* changes = find(user);
  const bool hides_log = is_in_log || (changes != nullptr && changes->hides_log);
  if (journal_) journal_->append(line_for(hides_log ? kHide : kErase, user));
  apply_erase(user, hides_log);
}

const UserChanges* Users::find(const std::string& user) const {
  const auto found = changes_.find(user);
  return found == changes_.end() ? nullptr : &found->second;
}

void Users::compact_if_wasteful() {
  if (journal_ && dead_bytes_ > std::max(bytes_, kLeastWaste)) compact();
}

void Users::sync() const {
  if (journal_) journal_->sync();
}

void Users::replay(std::string_view line) {
  const std::string_view verb = line.substr(0, line.find(' ') + 1);
  const bool adds = verb == kAdd;
  if (!adds && verb != kErase && verb != kHide) throw InputError("expected add, erase or hide");
  const Request request =
      parse_request(adds ? Action::kAddEvents : Action::kEraseUser, line.substr(verb.size()));
  const History& events = request.history;
  if (!request.user || events.times.size() != events.items.size() ||
      events.actions.size() > events.items.size()) {
    throw InputError("expected a user, and a time for each item");
  }
  if (adds) return apply_add(*request.user, events);
  apply_erase(*request.user, verb == kHide);
}

void Users::apply_add(const std::string& user, const History& events) {
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  const auto [entry, is_new] = changes_.try_emplace(user);
  History& added = entry->second.added;
  if (!events.actions.empty()) added.actions.resize(added.items.size());
  append(added.actions, events.actions);
  append(added.items, events.items);
  append(added.times, events.times);

  const size_t before = bytes_of(added.contexts) + bytes_of(events.contexts);
  for (const auto& [column, value] : events.contexts) added.contexts[column] = value;
  const size_t replaced = before - bytes_of(added.contexts);
  bytes_ += (is_new ? kBytesPerUser + user.size() : 0) + bytes_of(events) - replaced;
  dead_bytes_ += replaced;
}

void Users::apply_erase(const std::string& user, bool hides_log) {
  if (const UserChanges* changes = find(user)) {
    const size_t erased = kBytesPerUser + user.size() + bytes_of(changes->added);
    bytes_ -= erased;
    dead_bytes_ += erased;
    changes_.erase(user);
  }
  if (!hides_log) return;
  changes_[user].hides_log = true;
  bytes_ += kBytesPerUser + user.size();
}

void Users::compact() {
  dead_bytes_ = 0;  // so that a failure is not repeated at once
  std::string lines;
  for (const auto& [user, changes] : changes_) {
    const History& added = changes.added;
    if (changes.hides_log) lines += line_for(kHide, user) + '\n';
    if (!added.items.empty() || !added.contexts.empty())
      lines += line_for(kAdd, user, added) + '\n';
  }
  journal_->rewrite(lines);
}

}  // namespace hastu::serve
