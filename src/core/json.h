// JSON: `Json` is a value to build, parse and dump, and `JsonField` reads one of a known shape.
//
//   Json json{{"name", name}, {"sizes", sizes}, {"best", {{"epoch", 3}}}};
//   const JsonField root = JsonField::parse(json.dump(), "run.json");
//   root["best"]["epoch"].text();  // throws "run.json: best.epoch must be a string"
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/error.h"

namespace hastu {

class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;  // in the order of insertion, and each key once

  static constexpr int kMostDepth = 16;

  Json();  // null
  Json(std::nullptr_t /*unused*/) : Json() {}
  Json(const char* text) : Json(std::string(text)) {}
  Json(std::string_view text) : Json(std::string(text)) {}
  Json(std::string text);
  Json(Array items);
  Json(Object members);
  Json(std::initializer_list<Member> members);

  template <class Number>
  requires std::is_arithmetic_v<Number> Json(Number number);

  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  // A map with strings for keys becomes an object, and any other container an array.
  template <class Items, class = decltype(std::declval<const Items&>().begin())>
  Json(const Items& items);

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json array();
  static Json object();

  // Throws a JsonError. Of a repeated key the last value counts.
  static Json parse(std::string_view text, int most_depth = kMostDepth);

  // What is not finite becomes null, and bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;  // on one line
  std::string dump_indented() const;
  std::optional<std::string> dump_exactly() const;  // nothing if a string is not UTF-8

  // These make an object or an array of null. Finding a key takes a pass over the members.
  Json& operator[](std::string_view key);  // adds it if it is new
  void update(const Json& object);         // sets each of its members
  void push_back(Json item);

  Json with_sorted_keys() &&;  // at every depth

  bool is_null() const { return value_.index() == 0; }

  // The value, or nullptr if it is no T: bool, int64_t, uint64_t (from 2^63 on), double,
  // std::string, Array or Object.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&value_);
  }
  std::optional<double> as_number() const;       // of any of the three types
  const Json* find(std::string_view key) const;  // nullptr if this is no object, or lacks it

 private:
  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string, Array, Object> value_;
};

struct Json::Member {
  Member(std::string_view name, Json content) : key(name), value(std::move(content)) {}

  std::string key;
  Json value;
};

template <class Number>
requires std::is_arithmetic_v<Number> Json::Json(Number number) : Json() {
  if constexpr (std::same_as<Number, bool>) {
    value_.emplace<bool>(number);
  } else if constexpr (std::floating_point<Number>) {
    value_.emplace<double>(number);
  } else if (std::in_range<int64_t>(number)) {
    value_.emplace<int64_t>(static_cast<int64_t>(number));
  } else {
    value_.emplace<uint64_t>(static_cast<uint64_t>(number));
  }
}

template <class Items, class>
Json::Json(const Items& items) : Json() {
  if constexpr (requires { typename Items::mapped_type; }) {
    Object& members = value_.emplace<Object>();
    members.reserve(items.size());
    for (const auto& [key, value] : items) members.emplace_back(key, value);
  } else {
    value_.emplace<Array>(items.begin(), items.end());
  }
}

// The message follows a subject: "is not JSON: ..." or "nests more than 16 deep".
class JsonError : public InputError {
 public:
  enum class Kind { kSyntax, kTooDeep, kNumberTooLarge };

  JsonError(const std::string& message, Kind what_kind, size_t bytes, std::string last_key)
      : InputError(message), kind(what_kind), bytes_read(bytes), key(std::move(last_key)) {}

  Kind kind;
  size_t bytes_read;  // 0 for kTooDeep
  std::string key;    // the last that was read of the outermost object, if any
};

// A value in a document, which it keeps alive. Each failure is an InputError that names the
// document and the place in it: "h100.json: probes[2].name must be a string".
class JsonField {
 public:
  JsonField(Json root, std::string source);
  static JsonField parse(std::string_view text, const std::string& source);

  const Json& json() const { return *value_; }
  bool is_null() const { return value_->is_null(); }
  bool has(std::string_view key) const { return value_->find(key) != nullptr; }

  JsonField operator[](std::string_view key) const;               // which must be there
  JsonField get(std::string_view key, Json fallback = {}) const;  // if it is absent or null
  std::vector<JsonField> items() const;
  std::vector<std::pair<std::string, JsonField>> members() const;

  const std::string& text() const;
  bool boolean() const;
  int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  int count(int least = 0, int most = INT32_MAX) const;  // the same, as an int
  double number() const;
  std::optional<double> number_or_null() const;

  [[noreturn]] void fail(const std::string& problem) const;  // "must be positive"

 private:
  JsonField(std::shared_ptr<const Json> value, std::shared_ptr<const std::string> source,
            std::string place);
  JsonField member(std::string_view key, std::shared_ptr<const Json> value) const;

  template <class T>
  const T& expect(const char* kind) const;

  std::shared_ptr<const Json> value_;
  std::shared_ptr<const std::string> source_;
  std::string place_;
};

}  // namespace hastu
