#include "serve/json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/json.h"
#include "infer/answer_text.h"

namespace hastu::serve {
namespace {

constexpr size_t kMostQuotedBytes = 60;  // of a wrong value, in a message

[[noreturn]] void refuse_value(const std::string& field, const char* rule, const Json& value) {
  throw Refusal(field, fmt::format("'{}' takes {}, got {}", field, rule,
                                   value.dump().substr(0, kMostQuotedBytes)));
}

std::string id_of(const std::string& field, const Json& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  if (!value.as<int64_t>() && !value.as<uint64_t>()) {
    refuse_value(field, "IDs as strings or whole numbers", value);
  }
  return value.dump();
}

// Unlike an ID, an action may be a rating or a flag.
std::string action_of(const std::string& field, const Json& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  if (!value.as_number() && !value.as<bool>()) {
    refuse_value(field, "strings, numbers, true or false", value);
  }
  return value.dump();
}

template <class T>
const T& expect(const std::string& field, const char* rule, const Json& value) {
  const T* content = value.as<T>();
  if (content == nullptr) refuse_value(field, rule, value);
  return *content;
}

int64_t integer_of(const std::string& field, const Json& value) {
  return expect<int64_t>(field, "whole numbers under 2^63", value);
}

int count_of(const std::string& field, const Json& value) {
  return static_cast<int>(std::clamp<int64_t>(integer_of(field, value), INT_MIN, INT_MAX));
}

template <class T>
std::vector<T> list_of(const std::string& field, const Json& value,
                       T (*entry_of)(const std::string&, const Json&)) {
  const auto& entries = expect<Json::Array>(field, "a list", value);
  std::vector<T> list;
  list.reserve(entries.size());
  for (const Json& entry : entries) list.push_back(entry_of(field, entry));
  return list;
}

std::vector<std::string_view> fields_of(Action action) {
  if (action == Action::kAddEvents) return {"user", "items", "times", "actions", "contexts"};
  if (action == Action::kRank) {
    return {"user", "history", "times", "actions", "contexts", "query_time", "candidates", "show"};
  }
  if (action == Action::kSimilar) return {"item", "top", "exclude", "only", "where", "cap", "show"};
  return {"user",    "history",      "times", "actions", "contexts", "query_time", "top",
          "exclude", "include_seen", "only",  "where",   "cap",      "or_popular", "show"};
}

void read_field(const std::string& field, const Json& value, Request& request) {
  History& history = request.history;
  if (field == "user") request.user = id_of(field, value);
  if (field == "history" || field == "items") history.items = list_of(field, value, id_of);
  if (field == "times") history.times = list_of(field, value, integer_of);
  if (field == "actions") history.actions = list_of(field, value, action_of);
  if (field == "query_time") request.query_time = integer_of(field, value);
  if (field == "exclude") request.exclude = list_of(field, value, id_of);
  if (field == "candidates") request.candidates = list_of(field, value, id_of);
  if (field == "top") request.top = count_of(field, value);
  if (field == "item") request.item = id_of(field, value);
  if (field == "only") request.only = list_of(field, value, id_of);
  if (field == "where") request.where = expect<std::string>(field, "a string", value);
  if (field == "show") request.show = list_of(field, value, id_of);
  if (field == "or_popular") request.or_popular = expect<bool>(field, "true or false", value);
  if (field == "cap") {
    for (const auto& [column, most] :
         expect<Json::Object>(field, "an object with a number for each column", value)) {
      request.cap[column] = count_of(field, most);
    }
  }
  if (field == "include_seen") request.include_seen = expect<bool>(field, "true or false", value);
  if (field == "contexts") {
    for (const auto& [column, entry] :
         expect<Json::Object>(field, "an object with a value for each column", value)) {
      history.contexts[column] = id_of(field, entry);
    }
  }
}

Json parse_body(std::string_view text) try {
  return Json::parse(text, kMaxJsonDepth);
} catch (const JsonError& error) {
  const std::string field = error.key.substr(0, kMostQuotedBytes);
  if (error.kind == JsonError::Kind::kTooDeep) {
    throw Refusal(field, fmt::format("the body nests more than {} brackets deep", kMaxJsonDepth));
  }
  if (error.kind == JsonError::Kind::kNumberTooLarge) {
    throw Refusal(field, "the body has a number that is too large");
  }
  throw Refusal(field, fmt::format("the body is not valid JSON at byte {}{}", error.bytes_read,
                                   field.empty() ? "" : ", in or after '" + field + "'"));
}

Json object_with(std::string_view json, const std::vector<std::string_view>& fields) {
  Json body = parse_body(json);
  const auto* members = body.as<Json::Object>();
  if (members == nullptr) throw Refusal("", "the body must be a JSON object");
  for (const auto& [field, value] : *members) {
    if (std::ranges::find(fields, field) != fields.end()) continue;
    const std::string name = field.substr(0, kMostQuotedBytes);
    throw Refusal(name, fmt::format("there is no field '{}'; the fields are {}", name,
                                    fmt::join(fields, ", ")));
  }
  return body;
}

state::ItemChange row_of(const std::string& field, const Json& value) {
  state::ItemChange change;
  Json::Object cells;
  for (const Json::Member& member : expect<Json::Object>(field, "an object for each item", value)) {
    if (member.key == "id") {
      change.item = id_of(field, member.value);
    } else {
      cells.push_back(member);
    }
  }
  change.cells = Json(std::move(cells)).dump();
  return change;
}

}  // namespace

Request parse_request(Action action, std::string_view json) {
  const Json body = object_with(json, fields_of(action));
  Request request;
  bool has_history = false;
  for (const auto& [field, value] : *body.as<Json::Object>()) {
    if (value.is_null()) continue;
    read_field(field, value, request);
    has_history |= field == "history";
  }
  const bool is_query = action == Action::kRecommend || action == Action::kRank;
  if (is_query && request.user.has_value() == has_history) {
    throw Refusal("user", "give one of 'user' and 'history'");
  }
  return request;
}

std::vector<state::ItemChange> parse_items(ItemAction action, std::string_view json) {
  const Json body = object_with(json, {"items"});
  const Json* items = body.find("items");
  if (items == nullptr || items->is_null()) return {};
  if (action == ItemAction::kAdd) return list_of("items", *items, row_of);
  std::vector<state::ItemChange> changes;
  for (std::string& id : list_of("items", *items, id_of)) {
    changes.push_back({.item = std::move(id), .withdrawn = action == ItemAction::kWithdraw});
  }
  return changes;
}

std::string items_json(ItemAction action, size_t items, const Answer& answer) {
  constexpr std::array kDone{"added", "withdrawn", "restored"};
  return fmt::format("{{\"{}\":{},\"durable\":true{}}}\n", kDone[static_cast<size_t>(action)],
                     items, infer::unknown_json(answer));
}

std::string added_json(const std::string& user, size_t events, const Answer& answer) {
  return fmt::format("{{\"user\":{},\"added\":{},\"durable\":true{}}}\n", Json(user).dump(), events,
                     infer::unknown_json(answer));
}

std::string erased_json(const std::string& user) {
  return fmt::format("{{\"user\":{},\"erased\":true,\"durable\":true}}\n", Json(user).dump());
}

// Anyone may ask for this, so it does not say where the state is.
std::string health_json(const EngineStatus& status) {
  return fmt::format("{{\"status\":\"{}\",\"kind\":\"{}\",\"model\":{}{}}}\n",
                     status.is_healthy() ? "ok" : "failing", status.ranks ? "ranking" : "retrieval",
                     Json(status.origin).dump(),
                     status.state_fault.empty() ? "" : ",\"state\":\"unreadable\"");
}

std::string error_json(std::string_view message, std::string_view field) {
  return fmt::format("{{\"error\":{}{}}}\n", Json(message).dump(),
                     field.empty() ? "" : ",\"field\":" + Json(field).dump());
}

}  // namespace hastu::serve
