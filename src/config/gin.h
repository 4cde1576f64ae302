// The syntax of gin files: bindings `scope/Class.field = value`, whose values are Python literals
// or references `@scope/Class()`. Macros and imports are refused. Which keys exist is
// not known here: see config/keys.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hastu::gin {

struct Value {
  using None = std::monostate;
  using List = std::vector<Value>;  // a list or a tuple
  struct Dict {
    List keys;
    List values;
  };
  struct Reference {
    std::string name;  // "scope/Class"
  };

  std::variant<None, bool, int64_t, double, std::string, List, Dict, Reference> content;

  template <class T>
  const T* as() const {  // null if it is something else
    return std::get_if<T>(&content);
  }
};

// As a gin file would spell it.
std::string to_string(const Value& value);

struct Binding {
  std::string scope;  // usually empty
  std::string key;    // "Class.field"
  Value value;
  std::string origin;  // for messages: "base.gin:12" or "--set A.b=1"

  std::string name() const;  // the key, with its scope
};

// Gives the bindings of `include 'path'`.
using Include = std::function<std::vector<Binding>(const std::string& path)>;

// In the order of the text. Throws an InputError that starts with "file_name:line". Without
// `include` that statement is refused.
std::vector<Binding> parse(std::string_view text, const std::string& file_name,
                           const Include& include = {});

// The argument of --set. A shell eats quotes, so here bare text counts as a string.
Binding parse_override(const std::string& argument);

}  // namespace hastu::gin
