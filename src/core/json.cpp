// The only file that includes nlohmann-json, which is slow to compile. That library reads the text,
// and spells fractions and escapes. Its own objects either sort their keys or take quadratic time
// to parse, so the values are ours.
#include "core/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/text.h"

namespace hastu {
namespace {

using Library = nlohmann::json;

// A repeated key keeps its first place and takes its last value.
Json::Object without_repeats(Json::Object members) {
  constexpr size_t kFew = 16;  // to compare in pairs, which allocates nothing
  const auto is_first = [&](const Json::Member& member) {
    return &*std::ranges::find(members, member.key, &Json::Member::key) == &member;
  };
  if (members.size() <= kFew && std::ranges::all_of(members, is_first)) return members;

  Json::Object distinct;
  std::unordered_map<std::string_view, size_t> places;
  for (auto& [key, value] : members) {
    const auto [place, is_new] = places.try_emplace(key, distinct.size());
    if (is_new) distinct.emplace_back(key, Json());
    distinct[place->second].value = std::move(value);
  }
  return distinct;
}

// Makes a value from the parser's events. Values are copied and freed by recursion, so their depth
// is limited.
class Builder final : public nlohmann::json_sax<Library> {
 public:
  explicit Builder(int most_depth) : most_depth_(most_depth) {}

  Json result() && { return std::move(root_); }

  [[noreturn]] void fail(const std::string& message, JsonError::Kind kind, size_t bytes) const {
    throw JsonError(message, kind, bytes, outer_key_);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }  // not in text
  bool start_array(size_t /*size*/) override { return open(); }
  bool start_object(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(std::move(open_.back().items)); }
  bool end_object() override { return close(without_repeats(std::move(open_.back().members))); }

  bool key(std::string& name) override {
    if (open_.size() == 1) outer_key_ = name;
    open_.back().members.emplace_back(name, Json());
    return true;
  }

  bool parse_error(size_t bytes, const std::string& /*token*/,
                   const Library::exception& error) override {
    constexpr size_t kLongestReason = 200;  // it quotes the input
    const bool overflow = dynamic_cast<const Library::out_of_range*>(&error) != nullptr;
    fail("is not JSON: " + printable(after(error.what(), "] ").substr(0, kLongestReason)),
         overflow ? JsonError::Kind::kNumberTooLarge : JsonError::Kind::kSyntax, bytes);
  }

 private:
  struct Container {  // an object once it has a key
    Json::Array items;
    Json::Object members;
  };

  bool add(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.members.empty()) {
      parent.items.push_back(std::move(value));
    } else {
      parent.members.back().value = std::move(value);
    }
    return true;
  }

  bool open() {
    if (std::ssize(open_) == most_depth_) {
      fail(fmt::format("nests more than {} deep", most_depth_), JsonError::Kind::kTooDeep, 0);
    }
    open_.emplace_back();
    return true;
  }

  bool close(Json container) {
    open_.pop_back();
    return add(std::move(container));
  }

  int most_depth_;
  std::vector<Container> open_;
  std::string outer_key_;
  Json root_;
};

struct Writer {
  bool indents = false;
  Library::error_handler_t bad_bytes = Library::error_handler_t::replace;
  std::string text = {};
  size_t depth = 0;

  std::string dump(const Json& json) && {
    write(json);
    return std::move(text);
  }

  void write(const Json& json) {
    if (const auto* string = json.as<std::string>()) {
      quote(*string);
    } else if (const auto* items = json.as<Json::Array>()) {
      enclose('[', *items, ']');
    } else if (const auto* members = json.as<Json::Object>()) {
      enclose('{', *members, '}');
    } else if (const auto* whole = json.as<int64_t>()) {
      text += std::to_string(*whole);
    } else if (const auto* large = json.as<uint64_t>()) {
      text += std::to_string(*large);
    } else if (const auto* real = json.as<double>()) {
      text += Library(*real).dump();
    } else if (const auto* flag = json.as<bool>()) {
      text += *flag ? "true" : "false";
    } else {
      text += "null";
    }
  }

  void write(const Json::Member& member) {
    quote(member.key);
    text += indents ? ": " : ":";
    write(member.value);
  }

  void quote(const std::string& string) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(string, is_plain)) {
      text.append(1, '"').append(string).append(1, '"');
    } else {
      text += Library(string).dump(-1, ' ', /*ensure_ascii=*/false, bad_bytes);
    }
  }

  template <class Entry>
  void enclose(char opening, const std::vector<Entry>& entries, char closing) {
    text += opening;
    ++depth;
    for (const Entry& entry : entries) {
      if (&entry != &entries.front()) text += ',';
      start_line();
      write(entry);
    }
    --depth;
    if (!entries.empty()) start_line();
    text += closing;
  }

  void start_line() {
    if (indents) text.append(1, '\n').append(2 * depth, ' ');
  }
};

}  // namespace

Json::Json() = default;
Json::Json(std::string text) : value_(std::in_place_type<std::string>, std::move(text)) {}
Json::Json(Array items) : value_(std::in_place_type<Array>, std::move(items)) {}
Json::Json(Object members) : value_(std::in_place_type<Object>, std::move(members)) {}
Json::Json(std::initializer_list<Member> members) : Json(Object(members)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::array() {
  return Array();
}

Json Json::object() {
  return Object();
}

Json Json::parse(std::string_view text, int most_depth) {
  Builder builder(most_depth);
  Library::sax_parse(text, &builder);
  // The parser takes a zero byte for the end.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    builder.fail("is not JSON: it has a zero byte", JsonError::Kind::kSyntax, zero + 1);
  }
  return std::move(builder).result();
}

std::string Json::dump() const {
  return Writer{}.dump(*this);
}

std::string Json::dump_indented() const {
  return Writer{.indents = true}.dump(*this);
}

std::optional<std::string> Json::dump_exactly() const try {
  return Writer{.bad_bytes = Library::error_handler_t::strict}.dump(*this);
} catch (const Library::type_error&) {
  return std::nullopt;
}

Json& Json::operator[](std::string_view key) {
  if (is_null()) value_.emplace<Object>();
  auto& members = std::get<Object>(value_);
  const auto member = std::ranges::find(members, key, &Member::key);
  return (member == members.end() ? members.emplace_back(key, Json()) : *member).value;
}

void Json::update(const Json& object) {
  for (const auto& [key, value] : std::get<Object>(object.value_)) (*this)[key] = value;
}

void Json::push_back(Json item) {
  if (is_null()) value_.emplace<Array>();
  std::get<Array>(value_).push_back(std::move(item));
}

Json Json::with_sorted_keys() && {
  if (auto* members = std::get_if<Object>(&value_)) {
    std::ranges::sort(*members, {}, &Member::key);
    for (Member& member : *members) member.value = std::move(member.value).with_sorted_keys();
  } else if (auto* items = std::get_if<Array>(&value_)) {
    for (Json& item : *items) item = std::move(item).with_sorted_keys();
  }
  return std::move(*this);
}

std::optional<double> Json::as_number() const {
  if (const auto* whole = as<int64_t>()) return static_cast<double>(*whole);
  if (const auto* large = as<uint64_t>()) return static_cast<double>(*large);
  if (const auto* real = as<double>()) return *real;
  return std::nullopt;
}

const Json* Json::find(std::string_view key) const {
  const auto* members = as<Object>();
  if (members == nullptr) return nullptr;
  const auto member = std::ranges::find(*members, key, &Member::key);
  return member == members->end() ? nullptr : &member->value;
}

JsonField::JsonField(Json root, std::string source)
    : value_(std::make_shared<const Json>(std::move(root))),
      source_(std::make_shared<const std::string>(std::move(source))) {}

JsonField::JsonField(std::shared_ptr<const Json> value, std::shared_ptr<const std::string> source,
                     std::string place)
    : value_(std::move(value)), source_(std::move(source)), place_(std::move(place)) {}

JsonField JsonField::parse(std::string_view text, const std::string& source) try {
  return {Json::parse(text), source};
} catch (const JsonError& error) {
  throw InputError(source + ' ' + error.what());
}

template <class T>
const T& JsonField::expect(const char* kind) const {
  const T* value = value_->as<T>();
  if (value == nullptr) fail(std::string("must be ") + kind);
  return *value;
}

JsonField JsonField::member(std::string_view key, std::shared_ptr<const Json> value) const {
  constexpr size_t kLongestKey = 60;  // each value below it has a copy
  return {std::move(value), source_,
          place_ + (place_.empty() ? "" : ".") + printable(key.substr(0, kLongestKey))};
}

JsonField JsonField::operator[](std::string_view key) const {
  expect<Json::Object>("an object");
  const Json* value = value_->find(key);
  if (value == nullptr) member(key, value_).fail("is missing");
  return member(key, {value_, value});
}

JsonField JsonField::get(std::string_view key, Json fallback) const {
  expect<Json::Object>("an object");
  const Json* value = value_->find(key);
  if (value != nullptr && !value->is_null()) return member(key, {value_, value});
  return member(key, std::make_shared<const Json>(std::move(fallback)));
}

std::vector<JsonField> JsonField::items() const {
  const auto& items = expect<Json::Array>("a list");
  std::vector<JsonField> fields;
  fields.reserve(items.size());
  for (const Json& item : items) {
    fields.push_back({{value_, &item}, source_, fmt::format("{}[{}]", place_, fields.size())});
  }
  return fields;
}

std::vector<std::pair<std::string, JsonField>> JsonField::members() const {
  const auto& members = expect<Json::Object>("an object");
  std::vector<std::pair<std::string, JsonField>> fields;
  fields.reserve(members.size());
  for (const auto& [key, value] : members) fields.emplace_back(key, member(key, {value_, &value}));
  return fields;
}

const std::string& JsonField::text() const {
  return expect<std::string>("a string");
}

bool JsonField::boolean() const {
  return expect<bool>("true or false");
}

int64_t JsonField::integer(int64_t least, int64_t most) const {
  const auto* whole = value_->as<int64_t>();
  if (whole == nullptr || *whole < least || *whole > most) {
    fail(fmt::format("must be a whole number from {} to {}", least, most));
  }
  return *whole;
}

int JsonField::count(int least, int most) const {
  return static_cast<int>(integer(least, most));
}

double JsonField::number() const {
  const std::optional<double> value = value_->as_number();
  if (!value) fail("must be a number");
  return *value;
}

std::optional<double> JsonField::number_or_null() const {
  return is_null() ? std::nullopt : std::optional(number());
}

void JsonField::fail(const std::string& problem) const {
  throw InputError(
      fmt::format("{}: {} {}", *source_, place_.empty() ? "the top level" : place_, problem));
}

}  // namespace hastu
