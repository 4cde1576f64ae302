// What other programs write in place of a value that they have lost.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/text.h"

namespace hastu::data {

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

}  // namespace hastu::data
