// Small text helpers that the readers share. All are ASCII-only and ignore the locale.
#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <string_view>

#include "core/text.h"

namespace hastu::data {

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

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = lower_letter(c);
  return lower;
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

// What databases, data frames and spreadsheets write in place of a missing value: one of these in
// any letter case, or blanks.
inline constexpr std::array<std::string_view, 10> kPlaceholders{
    "null", "none", "nan", "nat", "na", "<na>", "n/a", "#n/a", "\\n", "undefined"};

constexpr bool is_placeholder(std::string_view text) {
  if (text.empty() || is_digit(text.back())) return false;
  return trim(text).empty() || std::ranges::any_of(kPlaceholders, [&](std::string_view word) {
           return std::ranges::equal(text, word, {}, lower_letter);
         });
}

// Like 1.23457E+17: the six digits that a spreadsheet saves of a long number.
constexpr bool is_rounded_number(std::string_view text) {
  const size_t mark = text.find("E+");
  if (mark == 0 || mark > 7 || text.size() != mark + 4) return false;
  return std::ranges::all_of(text.substr(0, mark),
                             [](char c) { return is_digit(c) || c == '.' || c == ','; }) &&
         is_digit(text[mark + 2]) && is_digit(text[mark + 3]);
}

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

// A value from a file, fit for a message: quoted, short, and with no control characters.
inline std::string cite(std::string_view value) {
  constexpr size_t kLongest = 60;
  return '"' + printable(value.substr(0, kLongest)) + (value.size() > kLongest ? "...\"" : "\"");
}

}  // namespace hastu::data
