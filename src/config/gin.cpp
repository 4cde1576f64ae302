#include "config/gin.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <rapidjson/encodings.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "core/error.h"
#include "core/text.h"

namespace hastu::gin {
namespace {

constexpr int kMaxNesting = 32;
constexpr size_t kMaxWordBytes = 256;
constexpr std::string_view kEscapes = "'\"\\abfnrtv";  // after a backslash
constexpr std::string_view kEscaped = "'\"\\\a\b\f\n\r\t\v";

template <class Number>
std::optional<Number> parse_number(std::string word) {
  std::erase(word, '_');
  if (word.starts_with('+')) word.erase(0, 1);
  return parse_as<Number>(word);
}

std::optional<Value> parse_word(const std::string& word) {
  if (word == "None") return Value{};
  if (word == "True" || word == "False") return Value{word == "True"};
  if (word.find_first_of("0123456789") == std::string::npos) return std::nullopt;  // inf and nan
  if (const auto integer = parse_number<int64_t>(word)) return Value{*integer};
  if (const auto real = parse_number<double>(word)) return Value{*real};
  return std::nullopt;
}

// A lone CR ends a line too, or a comment would swallow the rest of such a file.
std::string with_line_feeds(std::string_view text) {
  std::string lines(text);
  for (size_t index = 0; index < lines.size(); ++index) {
    if (lines[index] == '\r' && lines[index + 1] != '\n') lines[index] = '\n';
  }
  return lines;
}

class Parser {
 public:
  // `is_file` adds line numbers to the source's name.
  Parser(std::string_view text, std::string source, bool is_file)
      : rest_(text), source_(std::move(source)), is_file_(is_file) {}

  bool finished() {
    skip_lines();
    return rest_.empty();
  }

  // Adds the bindings of one line, or of the file that it includes.
  void statement(const Include& include, std::vector<Binding>& bindings) {
    if (Parser ahead = *this; !include || ahead.word() != "include") {
      return bindings.push_back(binding());
    }
    word();
    skip_blanks();
    if (peek() != '"' && peek() != '\'') fail("expected a quoted path after include");
    const std::string path = string();
    end_line();
    try {
      std::ranges::move(include(path), std::back_inserter(bindings));
    } catch (const InputError& error) {
      throw InputError("{}: {}", origin(), error.message());
    }
  }

  Binding binding() {
    Binding result{.origin = origin()};
    const std::string name = word();
    if (name == "import" || name == "include" || name == "from") {
      fail(fmt::format("'{}' statements are not supported", name));
    }
    const size_t key_start = name.rfind('/') + 1;  // 0 without a scope
    result.scope = name.substr(0, key_start == 0 ? 0 : key_start - 1);
    result.key = name.substr(key_start);
    if (result.key.find('.') == std::string::npos || !accept('=')) {
      fail("expected Class.field = value");
    }
    result.value = is_file_ ? value(0) : argument();
    end_line();
    return result;
  }

 private:
  std::string origin() const { return is_file_ ? fmt::format("{}:{}", source_, line_) : source_; }
  [[noreturn]] void fail(const std::string& fault) const {
    throw InputError(fmt::format("{}: {}", origin(), fault));
  }

  char peek() const { return rest_.empty() ? '\n' : rest_.front(); }
  char take() {
    const char taken = peek();
    if (rest_.empty()) return taken;
    rest_.remove_prefix(1);
    if (taken == '\n') ++line_;
    return taken;
  }

  // Spaces and a comment, up to the end of the line.
  void skip_blanks() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\r') take();
    if (peek() == '#') rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  }
  void skip_lines() {
    for (skip_blanks(); rest_.starts_with('\n'); skip_blanks()) take();
  }
  void end_line() {
    skip_blanks();
    if (peek() != '\n') fail("expected the end of the line after the value");
  }
  bool accept(char expected) {
    skip_blanks();
    if (peek() != expected) return false;
    take();
    return true;
  }

  // A name or a number, or after --set a string such as HR@10.
  std::string word() {
    const std::string_view marks = is_file_ ? "_./+-" : "_./+-@";
    std::string text;
    while (std::isalnum(static_cast<unsigned char>(peek())) != 0 ||
           marks.find(peek()) != std::string_view::npos) {
      text += take();
    }
    if (text.size() > kMaxWordBytes)
      fail(fmt::format("a name or number is longer than {} characters", kMaxWordBytes));
    return text;
  }

  Value value(int depth) {
    if (depth > kMaxNesting) fail(fmt::format("values nest more than {} deep", kMaxNesting));
    if (accept('[')) return {elements(depth)};
    if (accept('(')) return tuple(depth);
    if (accept('{')) return {dict(depth)};
    if (accept('@')) return {reference()};
    if (peek() == '"' || peek() == '\'') return {string()};
    if (peek() == '%') fail("macros are not supported");

    const std::string text = word();
    if (text.empty()) fail("expected a value");
    if (const std::optional<Value> literal = parse_word(text)) return *literal;
    if (!is_file_) return {text};
    fail(fmt::format("{} is not a number, a quoted string, True, False or None", text));
  }

  // The value of a --set, where a bare string such as user=a,item=b runs to the end.
  Value argument() {
    skip_blanks();
    if (std::string_view("[({@\"'%\n").find(peek()) != std::string_view::npos) return value(0);
    std::string text;
    while (peek() != '\n' && !rest_.starts_with(" #")) text += take();
    text.erase(text.find_last_not_of(" \t\r") + 1);
    return parse_word(text).value_or(Value{text});
  }

  std::string string() {
    const char quote = take();
    std::string text;
    while (peek() != quote) {
      if (peek() == '\n') fail("the string has no closing quote");
      const char letter = take();
      text += letter == '\\' ? escaped() : std::string(1, letter);
    }
    take();
    return text;
  }

  // What follows a backslash, by Python's rules. They keep one that begins no escape.
  std::string escaped() {
    if (const size_t place = kEscapes.find(peek()); place != kEscapes.npos) {
      take();
      return {kEscaped[place]};
    }
    if (rest_.starts_with('\n')) return take(), "";
    const size_t hex = std::string_view("xuU").find(peek());
    const bool is_octal = hex == std::string_view::npos;
    if (is_octal && (peek() < '0' || peek() > '7')) return "\\";
    if (!is_octal) take();
    const size_t wanted = is_octal ? 3 : size_t{2} << hex;
    const std::string_view digits = rest_.substr(0, wanted);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), code, is_octal ? 8 : 16).ptr;
    const auto count = static_cast<size_t>(end - digits.begin());
    const bool is_character = code > 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    if (!is_character || (!is_octal && count < wanted)) {
      fail("a backslash in the string begins no character; write \\\\ for a backslash itself");
    }
    rest_.remove_prefix(count);
    rapidjson::StringBuffer utf8;
    rapidjson::UTF8<>::Encode(utf8, code);
    return utf8.GetString();
  }

  Value::Reference reference() {
    const std::string name = word();
    if (name.empty() || !accept('(') || !accept(')')) fail("expected @scope/Class()");
    return {name};
  }

  // Calls `element` at each of the comma-separated elements before `close`.
  template <class Element>
  void sequence(char close, Element element) {
    const int first_line = line_;
    for (bool separated = true; skip_lines(), !accept(close); separated = accept(',')) {
      if (!separated || rest_.empty()) {
        fail(fmt::format("expected ',' or '{}' for the bracket opened on line {}", close,
                         first_line));
      }
      element();
      skip_lines();
    }
  }

  Value::List elements(int depth) {
    Value::List list;
    sequence(']', [&] { list.push_back(value(depth + 1)); });
    return list;
  }

  // As in Python, (4) is a number and (4,) a tuple.
  Value tuple(int depth) {
    Value::List list;
    bool has_comma = false;
    sequence(')', [&] {
      list.push_back(value(depth + 1));
      skip_lines();
      has_comma = has_comma || peek() == ',';
    });
    return list.size() == 1 && !has_comma ? list.front() : Value{list};
  }

  Value::Dict dict(int depth) {
    Value::Dict entries;
    sequence('}', [&] {
      entries.keys.push_back(value(depth + 1));
      if (!accept(':')) fail("expected ':' after a dict's key");
      skip_lines();
      entries.values.push_back(value(depth + 1));
    });
    return entries;
  }

  std::string_view rest_;
  std::string source_;
  bool is_file_;
  int line_ = 1;
};

struct Printer {
  std::string operator()(Value::None /*unused*/) const { return "None"; }
  std::string operator()(bool flag) const { return flag ? "True" : "False"; }
  std::string operator()(int64_t integer) const { return std::to_string(integer); }
  std::string operator()(double real) const {
    const std::string text = fmt::format("{}", real);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }
  std::string operator()(const std::string& text) const {
    std::string quoted = "\"";
    for (const char letter : text) {
      const size_t place = kEscaped.find(letter, 1);  // an apostrophe needs none
      quoted += place == kEscaped.npos ? std::string{letter} : std::string{'\\', kEscapes[place]};
    }
    return quoted + '"';
  }
  std::string operator()(const Value::List& list) const {
    std::vector<std::string> parts;
    for (const Value& element : list) parts.push_back(to_string(element));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  std::string operator()(const Value::Dict& dict) const {
    std::vector<std::string> parts;
    parts.reserve(dict.keys.size());
    for (size_t index = 0; index < dict.keys.size(); ++index) {
      parts.push_back(to_string(dict.keys[index]) + ": " + to_string(dict.values[index]));
    }
    return fmt::format("{{{}}}", fmt::join(parts, ", "));
  }
  std::string operator()(const Value::Reference& target) const { return "@" + target.name + "()"; }
};

}  // namespace

std::string to_string(const Value& value) {
  return std::visit(Printer(), value.content);
}

std::string Binding::name() const {
  return scope.empty() ? key : scope + '/' + key;
}

std::vector<Binding> parse(std::string_view text, const std::string& file_name,
                           const Include& include) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw InputError(fmt::format("{}:1: the file is in UTF-16; save it in UTF-8", file_name));
  }
  const std::string lines = with_line_feeds(text);
  Parser parser(lines, file_name, /*is_file=*/true);
  std::vector<Binding> bindings;
  while (!parser.finished()) parser.statement(include, bindings);
  return bindings;
}

Binding parse_override(const std::string& argument) {
  Parser parser(argument, "--set " + argument, /*is_file=*/false);
  Binding binding = parser.binding();
  if (!parser.finished()) throw InputError(binding.origin + ": give one binding to each --set");
  return binding;
}

}  // namespace hastu::gin
