#include "infer/request.h"

#include <algorithm>

#include "data/columns/date.h"

namespace hastu::infer {
namespace {

// The first of the message's blanks is the field.
template <size_t kSize, class... Parts>
[[noreturn]] void refuse_field(const char* field, const char (&pattern)[kSize],
                               const Parts&... parts) {
  throw Refusal(field, Message(pattern, option(field), parts...));
}

void check_seconds(const char* field, int64_t time) {
  if (!data::could_be_seconds(time))
    refuse_field(field, "{} takes Unix seconds, and {} is too large", time);
}

void check_history(const char* items_field, const History& history) {
  const auto check_length = [&](const char* field, size_t length) {
    if (length == 0 || length == history.items.size()) return;
    refuse_field(field, "{} has {} entries, but {} has {}", length, option(items_field),
                 history.items.size());
  };
  check_length("times", history.times.size());
  check_length("actions", history.actions.size());
  for (const int64_t time : history.times) check_seconds("times", time);
}

void check_query(const Request& request) {
  const History& history = request.history;
  if (request.user && !(history.items.empty() && history.times.empty() && history.actions.empty() &&
                        history.contexts.empty())) {
    refuse_field("user", "give either {}, or {} with its times, actions and contexts",
                 option("history"));
  }
  check_history("history", history);
  if (!std::ranges::is_sorted(history.times)) {
    refuse_field("times", "{} must not fall: the history is oldest first");
  }
  if (!request.query_time) return;
  check_seconds("query_time", *request.query_time);
  if (!request.user && history.times.empty()) {
    refuse_field("query_time", "{} needs the history's own {}", option("times"));
  }
}

void check_search(const Request& request) {
  if (request.top < 1) refuse_field("top", "{} must be at least 1, got {}", request.top);
  for (const auto& [column, most] : request.cap) {
    if (most < 1) refuse_field("cap", "{} must be at least 1, got {}", most);
  }
}

}  // namespace

std::string Refusal::text_with_fields() const {
  return message().text([](const Term& term) { return std::optional('\'' + term.name + '\''); });
}

void check_request(Action action, const Request& request) {
  const bool changes_user = action == Action::kAddEvents || action == Action::kEraseUser;
  if (request.user ? request.user->empty() : changes_user)
    refuse_field("user", "{} is missing or empty");
  switch (action) {
    case Action::kRecommend:
      check_query(request);
      check_search(request);
      break;
    case Action::kSimilar:
      if (request.item.empty()) refuse_field("item", "{} is missing or empty");
      check_search(request);
      break;
    case Action::kRank:
      check_query(request);
      if (request.only || !request.where.empty() || !request.cap.empty()) {
        refuse_field("candidates", "all {} are scored, so a filter would have no effect");
      }
      if (request.candidates.empty()) refuse_field("candidates", "{} must have at least one item");
      break;
    case Action::kAddEvents:
      check_history("items", request.history);
      if (request.history.items.empty() && request.history.contexts.empty()) {
        refuse_field("items", "{} must have at least one item");
      }
      break;
    case Action::kEraseUser:
      break;
  }
}

}  // namespace hastu::infer
