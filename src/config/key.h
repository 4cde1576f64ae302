// A config key: its name, the values that it takes, and the field that it sets. A key's default is
// that field's initial value, unless defaults.cpp has another.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "config/gin.h"

namespace hastu::config::keys {

struct Key {
  std::string name;
  std::function<std::string()> get;            // in gin's syntax
  std::function<void(const gin::Value&)> set;  // throws an InputError such as "must be 1 to 8"
  bool may_change_on_resume = false;
  std::string printed_as;  // the key of which it is another spelling, if any
  std::string why_unused;  // empty if it has an effect

  Key changeable() &&;
  Key unused(const std::string& reason) &&;  // the first reason that is not empty stays
  Key unused_if(bool condition, const std::string& reason) &&;
};
using Keys = std::vector<Key>;

// If `condition` holds, `reason` replaces the `why_unused` of every key.
Keys all_unused_if(bool condition, const std::string& reason, Keys keys);

// Null if there is none.
const Key* find_key(const Keys& keys, const std::string& name);
// Throws an InputError that starts with the binding's origin.
void assign(const Key& key, const gin::Binding& binding);

inline constexpr int kMostInt = std::numeric_limits<int>::max();
inline constexpr int64_t kMostInt64 = std::numeric_limits<int64_t>::max();

// From `least` up to, but not including, `bound`.
struct Range {
  double least;
  double bound;
  const char* description;
};
inline constexpr double kLargest = std::numeric_limits<float>::max();
inline constexpr Range kAnySize{-kLargest, kLargest, "of either sign"};
inline constexpr Range kPositive{std::numeric_limits<float>::min(), kLargest, "above 0"};
inline constexpr Range kNonNegative{0, kLargest, "of at least 0"};
inline constexpr Range kFraction{0, 1, "of at least 0 and below 1"};
inline constexpr Range kShare{kPositive.least, 1, "above 0 and below 1"};

// What a value holds. Each throws an InputError such as "must be a string".
bool is_none(const gin::Value& value);
int64_t integer_in(const gin::Value& value, int64_t least, int64_t most);
double real_in(const gin::Value& value, Range range);
std::string text_in(const gin::Value& value);
gin::Value::List list_in(const gin::Value& value);
// The index of one of `spellings`, which are in gin's syntax. Letter case does not matter in
// strings.
size_t choice_in(const gin::Value& value, const std::vector<std::string>& spellings);
// "scope/Class", of a reference to one of `classes`.
std::string reference_in(const gin::Value& value, const std::vector<std::string>& classes);

std::string in_quotes(const std::string& text);

// Keys refer to their fields, which must outlive them. None empties an optional or a string.
Key integer(std::string name, int& field, int least, int most);
Key integer(std::string name, std::optional<int>& field, int least, int most);
Key integer(std::string name, std::optional<int64_t>& field, int64_t least, int64_t most);
// The field is 0 for None, -1 and 0 alike, all of which NVIDIA uses for "off". It prints as `off`.
Key integer_or_off(std::string name, int& field, int most, const std::string& off);
Key real(std::string name, float& field, Range range);
Key real(std::string name, double& field, Range range);
Key real(std::string name, std::optional<double>& field, Range range);
Key flag(std::string name, bool& field);
Key text(std::string name, std::string& field);
Key texts(std::string name, std::vector<std::string>& field);
Key word(std::string name, std::string& field, const std::vector<std::string>& words);
// A key of NVIDIA's of whose values hastu has one.
Key only(std::string name, const std::string& spelling, const std::string& reason);

// `values[i]` is spelt `spellings[i]`.
template <class T>
Key choice(std::string name, T& field, const std::vector<std::string>& spellings,
           const std::type_identity_t<std::vector<T>>& values) {
  return {std::move(name),
          [&field, spellings, values] {
            return spellings[std::find(values.begin(), values.end(), field) - values.begin()];
          },
          [&field, spellings, values](const gin::Value& value) {
            field = values[choice_in(value, spellings)];
          }};
}

}  // namespace hastu::config::keys
