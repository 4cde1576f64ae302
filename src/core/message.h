// The text of an error, in which the names of options, arguments and types stay apart from the
// rest. Each face spells those its own way, and a user's text is never searched or changed.
//
//   Message("{} has no times; pass {}", path, option("time_format", "unix"))
//   the command:  log.csv has no times; pass --time-format unix
//   Python:       log.csv has no times; pass time_format="unix"
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace hastu {

// A piece of a message.
struct Term {
  enum class Kind {
    kText,
    kOption,    // a flag of the command, a keyword in Python, a field of a request
    kSwitch,    // an option that is only turned on
    kArgument,  // of a function of the core, such as attention's `query_offsets`
    kType,      // of a tensor's elements, such as BF16
  };

  Kind kind;
  std::string name;   // or the text. An option's has underscores: "time_format"
  std::string value;  // that the message gives to an option, if any
};

// Names that cost nothing until a message is made, for checks that run on every call.
struct Argument {
  constexpr Argument(const char* text) : name(text) {}
  std::string_view name;
};
struct TypeName {
  std::string_view name;
};

class Message {
 public:
  // A face's word for a term, or nothing to keep the command's. It is not asked about text.
  using Spelling = std::function<std::optional<std::string>(const Term&)>;

  Message() = default;
  Message(Term term) : terms_{std::move(term)} {}
  Message(Argument argument)
      : Message(Term{Term::Kind::kArgument, std::string(argument.name), {}}) {}
  Message(TypeName type) : Message(Term{Term::Kind::kType, std::string(type.name), {}}) {}
  Message(std::string text) : Message(Term{Term::Kind::kText, std::move(text), {}}) {}
  Message(std::string_view text) : Message(std::string(text)) {}
  Message(const char* text) : Message(std::string(text)) {}

  // Puts text, whole numbers and other messages in the places of `{}`, or of `{0}` to `{9}`.
  template <size_t kSize, class First, class... Rest>
  Message(const char (&pattern)[kSize], const First& first, const Rest&... rest) {
    fill(pattern, {part(first), part(rest)...});
  }

  Message& operator+=(const Message& more);

  const std::vector<Term>& terms() const { return terms_; }

  std::string text() const;  // as the command spells it: "--time-format unix"
  std::string text(const Spelling& spelling) const;

 private:
  template <class T>
  static Message part(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else {
      return value;
    }
  }

  void fill(std::string_view pattern, std::initializer_list<Message> parts);

  std::vector<Term> terms_;
};

Message option(std::string_view name, std::string_view value = {});
Message switch_on(std::string_view name);

}  // namespace hastu
