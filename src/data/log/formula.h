// How a label, or an action that is a number, comes from a row: "rating>=4", "is_click+is_like".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/columns/row_reader.h"

namespace hastu::data {

inline constexpr int kMostTasks = 31;  // the bits of a label

struct Term {
  enum class Kind {
    kPlain,
    kAtLeast,
    kAtMost,
    kUnequal,
    kEqual,
    kAbove,
    kBelow,
    kWholeStars,  // 1 to 5 as the classes 0 to 4
    kHalfStars    // 0.5 to 5 as the classes 0 to 9
  };

  std::string column;  // a name, or a number from 1
  Kind kind = Kind::kPlain;
  std::string operand;           // of a comparison
  std::optional<double> number;  // the operand, if it is one
  std::optional<size_t> index;   // in a row; without one the term is 0

  std::string name() const;  // "rating>=4"
};

// One term is a whole number from 0. Several are its bits, the first being the lowest.
struct Formula {
  std::vector<Term> terms;  // none for no formula

  static Formula parse(std::string_view text);  // throws an InputError

  explicit operator bool() const { return !terms.empty(); }
  bool is_plain() const { return terms.size() == 1 && terms[0].kind == Term::Kind::kPlain; }
  std::string name() const;

  // Nothing if a value is missing. Throws an InputError, without a place, if one is unfit.
  std::optional<int32_t> evaluate(Row row) const;
};

// The parts of "a + b", trimmed.
std::vector<std::string> split_sum(std::string_view text);

}  // namespace hastu::data
