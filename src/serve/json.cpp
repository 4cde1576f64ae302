#include "serve/json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "core/json_depth.h"
#include "core/json_dump.h"

namespace hastu::serve {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostQuotedBytes = 60;  // of a wrong value, in a message

std::string dump(const Json& json) {
  return dump_json(json);
}

[[noreturn]] void refuse_value(const std::string& field, const char* rule, const Json& value) {
  throw Refusal(field, fmt::format("'{}' takes {}, got {}", field, rule,
                                   dump(value).substr(0, kMostQuotedBytes)));
}

std::string id_of(const std::string& field, const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number_integer()) refuse_value(field, "IDs as strings or whole numbers", value);
  return dump(value);
}

// Unlike an ID, an action may be a rating or a flag.
std::string action_of(const std::string& field, const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number() && !value.is_boolean()) {
    refuse_value(field, "strings, numbers, true or false", value);
  }
  return dump(value);
}

int64_t integer_of(const std::string& field, const Json& value) {
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX)) {
    refuse_value(field, "whole numbers under 2^63", value);
  }
  return value.get<int64_t>();
}

template <class T>
std::vector<T> list_of(const std::string& field, const Json& value,
                       T (*entry_of)(const std::string&, const Json&)) {
  if (!value.is_array()) refuse_value(field, "a list", value);
  std::vector<T> list;
  list.reserve(value.size());
  for (const Json& entry : value) list.push_back(entry_of(field, entry));
  return list;
}

std::vector<std::string_view> fields_of(Action action) {
  if (action == Action::kEraseUser) return {"user"};
  if (action == Action::kAddEvents) return {"user", "items", "times", "actions", "contexts"};
  if (action == Action::kRank) {
    return {"user", "history", "times", "actions", "contexts", "query_time", "candidates"};
  }
  return {"user",       "history", "times",   "actions",     "contexts",
          "query_time", "top",     "exclude", "include_seen"};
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
  if (field == "top") {
    request.top = static_cast<int>(std::clamp<int64_t>(integer_of(field, value), INT_MIN, INT_MAX));
  }
  if (field == "include_seen") {
    if (!value.is_boolean()) refuse_value(field, "true or false", value);
    request.include_seen = value.get<bool>();
  }
  if (field == "contexts") {
    if (!value.is_object()) refuse_value(field, "an object with a value for each column", value);
    for (const auto& [column, entry] : value.items())
      history.contexts[column] = id_of(field, entry);
  }
}

// The last key of the outermost object that `json` gets to, which is where parsing it went wrong.
std::string last_field(std::string_view json) {
  std::string_view field;
  std::string_view latest_string;
  int depth = 0;
  for (size_t index = 0; index < json.size() && depth <= kMaxJsonDepth; ++index) {
    const char c = json[index];
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (c == ':' && depth == 1) field = latest_string;
    if (c != '"') continue;
    const size_t begin = ++index;
    while (index < json.size() && json[index] != '"') index += json[index] == '\\' ? 2 : 1;
    latest_string = json.substr(begin, index - begin);
  }
  return std::string(field.substr(0, kMostQuotedBytes));
}

Json parse_object(std::string_view text) {
  if (nests_deeper_than(text, kMaxJsonDepth)) {
    throw Refusal(last_field(text),
                  fmt::format("the body nests more than {} brackets deep", kMaxJsonDepth));
  }
  const auto refuse = [&](size_t bytes_read) {
    const std::string field = last_field(text.substr(0, bytes_read));
    return Refusal(field, fmt::format("the body is not valid JSON at byte {}{}", bytes_read,
                                      field.empty() ? "" : ", in or after '" + field + "'"));
  };
  // The parser would take a zero byte for the end.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) throw refuse(zero + 1);
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw refuse(error.byte);
  } catch (const Json::out_of_range& error) {
    std::string_view number = error.what();  // which ends with it, in quotes
    number.remove_suffix(1);
    number.remove_prefix(number.rfind('\'') + 1);
    throw Refusal(last_field(text.substr(0, text.find(number))),
                  "the body has a number that is too large");
  }
  if (!json.is_object()) throw Refusal("", "the body must be a JSON object");
  return json;
}

std::string list_json(const std::vector<std::string>& texts) {
  return dump(texts);
}

// The fields that follow an answer's own, with their commas.
std::string unknown_json(const Answer& answer) {
  std::string text;
  if (!answer.unknown_items.empty())
    text += ",\"unknown_items\":" + list_json(answer.unknown_items);
  if (!answer.unknown_features.empty()) {
    text += ",\"unknown_features\":" + list_json(answer.unknown_features);
  }
  return text;
}

}  // namespace

Request parse_request(Action action, std::string_view json) {
  const Json object = parse_object(json);
  const std::vector<std::string_view> fields = fields_of(action);
  Request request;
  bool has_history = false;
  for (const auto& [field, value] : object.items()) {
    if (std::ranges::find(fields, field) == fields.end()) {
      const std::string name = field.substr(0, kMostQuotedBytes);
      throw Refusal(name, fmt::format("there is no field '{}'; the fields are {}", name,
                                      fmt::join(fields, ", ")));
    }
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

std::string change_json(const std::string& user, const History& events) {
  Json json{{"user", user}};
  if (!events.items.empty()) json["items"] = events.items;
  if (!events.times.empty()) json["times"] = events.times;
  if (!events.actions.empty()) json["actions"] = events.actions;
  if (!events.contexts.empty()) json["contexts"] = events.contexts;
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    throw Refusal("", "an ID is not valid UTF-8, and so cannot be stored");
  }
}

std::string quoted(std::string_view text) {
  return dump(text);
}

std::string scores_json(const std::optional<std::string>& user, const Answer& answer) {
  std::string text = fmt::format(R"({{"user":{},"items":{},)", user ? dump(*user) : "null",
                                 list_json(answer.items));
  if (answer.outputs.empty()) {
    text += fmt::format(R"("scores":[{}])", fmt::join(answer.scores, ","));
  } else {
    text += fmt::format(R"("outputs":{},"scores":[)", list_json(answer.outputs));
    const size_t width = answer.outputs.size();
    for (size_t first = 0; first < answer.scores.size(); first += width) {
      text += fmt::format("{}[{}]", first == 0 ? "" : ",",
                          fmt::join(std::span(answer.scores).subspan(first, width), ","));
    }
    text += ']';
  }
  return text + unknown_json(answer) + "}\n";
}

std::string added_json(const std::string& user, size_t events, bool durable, const Answer& answer) {
  return fmt::format("{{\"user\":{},\"added\":{},\"durable\":{}{}}}\n", dump(user), events, durable,
                     unknown_json(answer));
}

std::string erased_json(const std::string& user, bool durable) {
  return fmt::format("{{\"user\":{},\"erased\":true,\"durable\":{}}}\n", dump(user), durable);
}

std::string health_json(const EngineStatus& status) {
  return fmt::format("{{\"status\":\"{}\",\"kind\":\"{}\",\"model\":{}}}\n",
                     status.failing ? "failing" : "ok", status.ranks ? "ranking" : "retrieval",
                     dump(status.origin));
}

std::string error_json(std::string_view message, std::string_view field) {
  return fmt::format("{{\"error\":{}{}}}\n", dump(message),
                     field.empty() ? "" : ",\"field\":" + dump(field));
}

}  // namespace hastu::serve
