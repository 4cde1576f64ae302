// What other programs write in place of a value that they have lost, or of an event.
#pragma once

#include <algorithm>
#include <array>
#include <string>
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

// Like 1.23457E+17, as a spreadsheet or a data frame saves a long number that it has rounded.
constexpr bool is_rounded_number(std::string_view text) {
  if (text.size() < 5) return false;
  const size_t mark = text.size() - 4;
  return lower_letter(text[mark]) == 'e' && text[mark + 1] == '+' && is_digit(text[mark + 2]) &&
         is_digit(text[mark + 3]) && std::ranges::all_of(text.substr(0, mark), [](char c) {
           return is_digit(c) || c == '.' || c == ',';
         });
}

// What a spreadsheet or a report writes in its last row: "Total", "Grand total:", "Sum (12 rows)".
inline bool is_total(std::string_view text) {
  const std::string label = lower_case(trim(before(text, ":(")));
  constexpr std::array<std::string_view, 8> kLabels{"total", "totals", "grand total", "subtotal",
                                                    "sum",   "summe",  "gesamt",      "totale"};
  return std::ranges::count(kLabels, label) > 0;
}

}  // namespace hastu::data
