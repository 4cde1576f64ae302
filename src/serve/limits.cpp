#include "serve/limits.h"

namespace hastu::serve {
namespace {

void check_id(const char* field, const std::string& id) {
  if (id.size() <= kMaxIdBytes) return;
  throw Refusal(field, {"{} has an ID of {} bytes, and the limit is {}", option(field), id.size(),
                        kMaxIdBytes});
}

void check_length(const char* field, size_t length, size_t limit) {
  if (length <= limit) return;
  throw Refusal(field, {"{} has {} entries, and the limit is {}", option(field), length, limit});
}

void check_ids(const char* field, const std::vector<std::string>& ids, size_t limit) {
  check_length(field, ids.size(), limit);
  for (const std::string& id : ids) check_id(field, id);
}

}  // namespace

void check_limits(Action action, const Request& request) {
  if (request.user) check_id("user", *request.user);
  const History& history = request.history;
  check_ids(action == Action::kAddEvents ? "items" : "history", history.items, kMaxListLength);
  check_ids("actions", history.actions, kMaxListLength);
  for (const auto& [column, value] : history.contexts) check_id("contexts", value);
  check_id("item", request.item);
  if (action != Action::kRank) check_ids("exclude", request.exclude, kMaxListLength);
  if (request.only) check_ids("only", *request.only, kMaxOnlyLength);
  check_ids("show", request.show, kMaxColumns);
  if (action == Action::kRank) check_ids("candidates", request.candidates, kMaxCandidates);
}

void check_limits(std::span<const state::ItemChange> items) {
  if (items.empty()) throw Refusal("items", {"{} must have at least one item", option("items")});
  check_length("items", items.size(), kMaxListLength);
  for (const state::ItemChange& change : items) {
    if (change.item.empty()) throw Refusal("items", {"{} has an item with no ID", option("items")});
    check_id("items", change.item);
  }
}

}  // namespace hastu::serve
