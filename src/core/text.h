// Reading text, and making names and numbers fit to show. All of it is ASCII-only and ignores the
// locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hastu {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

constexpr char lower_letter(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

std::string lower_case(std::string_view text);

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// What follows the first `marker`, or nothing if there is none.
std::string_view after(std::string_view text, std::string_view marker);
// What precedes the first of the characters `stops`, or everything.
std::string_view before(std::string_view text, std::string_view stops);

std::vector<std::string_view> split(std::string_view text, char separator);  // drops empty parts
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// All of the text, as std::from_chars reads it: with no blanks or plus sign, and "inf" and "nan"
// too.
template <class Number>
std::optional<Number> parse_as(std::string_view text) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

std::optional<double> parse_finite(std::string_view text);
std::optional<int> leading_integer(std::string_view text, int base = 10);

// Without control characters, so that a name from a file cannot drive the terminal.
std::string printable(std::string_view text);

// A value from a file, fit for a message: quoted, short, and with no control characters.
std::string cite(std::string_view value);

// "a, b, c", or as much of it as fits a message.
template <class Names>
std::string list_of(const Names& names) {
  constexpr size_t kMostListed = 30;
  std::string text;
  for (size_t index = 0; index < std::min(std::size(names), kMostListed); ++index) {
    text.append(index == 0 ? "" : ", ").append(names[index]);
  }
  return std::size(names) > kMostListed ? text + ", ..." : text;
}

std::string byte_size(double bytes);  // "152 KiB"
std::string figure(double value);     // three significant digits, or all the whole ones

}  // namespace hastu
