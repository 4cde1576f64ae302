// Takes pieces off the front of a text. The parsers of numbers and dates share it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/text.h"

namespace hastu::data {

inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
inline constexpr std::string_view kNarrowNoBreakSpace = "\xE2\x80\xAF";

inline bool has_digit(std::string_view text) {
  return std::ranges::any_of(text, is_digit);
}
inline bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

struct Scanner {
  std::string_view rest;

  bool skip_one_of(std::string_view characters) {
    if (rest.empty() || std::ranges::count(characters, rest.front()) == 0) return false;
    rest.remove_prefix(1);
    return true;
  }

  bool skip_run_of(std::string_view characters) {
    const size_t size = rest.size();
    while (skip_one_of(characters)) {
    }
    return rest.size() < size;
  }

  bool skip(std::string_view word) {
    if (!rest.starts_with(word)) return false;
    rest.remove_prefix(word.size());
    return true;
  }

  // All of the leading digits, which may be none.
  std::string_view take_digit_run() {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    return digits;
  }

  bool take_digits(size_t fewest, size_t most, int& value) {
    size_t count = 0;
    for (value = 0; count < std::min(most, rest.size()) && is_digit(rest[count]); ++count) {
      value = 10 * value + (rest[count] - '0');
    }
    rest.remove_prefix(count);
    return count >= fewest;
  }

  // The digits after a decimal mark, in parts of `whole`.
  int64_t take_fraction(int64_t whole) {
    int64_t parts = 0;
    for (int digit = 0; take_digits(1, 1, digit);) parts += digit * (whole /= 10);
    return parts;
  }

  std::string_view take_letters() {
    size_t count = 0;
    while (count < rest.size() && is_letter(rest[count])) ++count;
    const std::string_view word = rest.substr(0, count);
    rest.remove_prefix(count);
    return word;
  }
};

}  // namespace hastu::data
