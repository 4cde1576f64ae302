// A test on the rows of a table: "shelf==toys and (price<20 or tags in (sale, outlet))".
// docs/items.md has the grammar.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/items/attributes.h"

namespace hastu::data {

struct Where {
  static constexpr size_t kLongest = 1 << 16;  // bytes
  static constexpr int kMostTests = 64;

  enum class Kind {
    kAnd,
    kOr,
    kNot,
    kOneOf,  // the cell, or one of its tags, is among `values`
    kBelow,  // these four compare with the one value
    kAtMost,
    kAbove,
    kAtLeast,
    kContains,
    kEmpty,
  };

  // For tables with the columns of `table`. Throws an InputError that names the option "where".
  static Where parse(std::string_view text, const AttributeTable& table);

  // 1 or 0 for each of the rows [first, first + count). Those past the table's end are empty.
  std::vector<uint8_t> matches(const AttributeTable& table, int32_t first, int32_t count) const;

  Kind kind;
  std::vector<Where> parts;  // of the first three kinds

  size_t column = 0;  // of the others
  std::vector<std::string> values;
};

// The place of the column with that name, in any letter case. Throws an InputError that names the
// option if there is none.
size_t column_named(const AttributeTable& table, std::string_view name, const char* option_name);

}  // namespace hastu::data
