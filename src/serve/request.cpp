#include "serve/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/columns/date.h"

namespace hastu::serve {
namespace {

void check_id(const char* field, const std::string& id) {
  if (id.size() <= kMaxIdBytes) return;
  throw Refusal(field, fmt::format("'{}' has an ID of {} bytes, and the limit is {}", field,
                                   id.size(), kMaxIdBytes));
}

void check_ids(const char* field, const std::vector<std::string>& ids, size_t limit) {
  if (ids.size() > limit) {
    throw Refusal(
        field, fmt::format("'{}' has {} entries, and the limit is {}", field, ids.size(), limit));
  }
  for (const std::string& id : ids) check_id(field, id);
}

void check_seconds(const char* field, int64_t time) {
  if (data::could_be_seconds(time)) return;
  throw Refusal(field, fmt::format("'{}' takes Unix seconds, and {} is too large", field, time));
}

void check_history(const char* items_field, const History& history) {
  const auto check_length = [&](const char* field, size_t length) {
    if (length == 0 || length == history.items.size()) return;
    throw Refusal(field, fmt::format("'{}' has {} entries, but '{}' has {}", field, length,
                                     items_field, history.items.size()));
  };
  check_ids(items_field, history.items, kMaxListLength);
  check_length("times", history.times.size());
  check_length("actions", history.actions.size());
  check_ids("actions", history.actions, kMaxListLength);
  for (const int64_t time : history.times) check_seconds("times", time);
  for (const auto& [column, value] : history.contexts) check_id("contexts", value);
}

void check_query(const Request& request) {
  const History& history = request.history;
  if (request.user && !(history.items.empty() && history.times.empty() && history.actions.empty() &&
                        history.contexts.empty())) {
    throw Refusal("user", "give either 'user', or 'history' with its times, actions and contexts");
  }
  check_history("history", history);
  if (!std::ranges::is_sorted(history.times)) {
    throw Refusal("times", "'times' must not fall: the history is oldest first");
  }
  if (!request.query_time) return;
  check_seconds("query_time", *request.query_time);
  if (!request.user && history.times.empty()) {
    throw Refusal("query_time", "'query_time' needs the history's own 'times'");
  }
}

}  // namespace

void check_request(Action action, const Request& request) {
  const bool changes_user = action == Action::kAddEvents || action == Action::kEraseUser;
  if (request.user ? request.user->empty() : changes_user) {
    throw Refusal("user", "'user' is missing or empty");
  }
  if (request.user) check_id("user", *request.user);
  switch (action) {
    case Action::kRecommend:
      check_query(request);
      check_ids("exclude", request.exclude, kMaxListLength);
      if (request.top < 1) {
        throw Refusal("top", fmt::format("'top' must be at least 1, got {}", request.top));
      }
      break;
    case Action::kRank:
      check_query(request);
      check_ids("candidates", request.candidates, kMaxCandidates);
      if (request.candidates.empty()) {
        throw Refusal("candidates", "'candidates' must have at least one item");
      }
      break;
    case Action::kAddEvents:
      check_history("items", request.history);
      if (request.history.items.empty() && request.history.contexts.empty()) {
        throw Refusal("items", "'items' must have at least one item");
      }
      break;
    case Action::kEraseUser:
      break;
  }
}

}  // namespace hastu::serve
