// A column of a table of attributes as it was written, before its type is known.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "data/columns/batch.h"
#include "data/items/attributes.h"

namespace hastu::data {

class Cells {
 public:
  explicit Cells(std::string name) { texts.name = std::move(name); }

  void add(const Value& cell, Arena& arena);
  int32_t size() const { return static_cast<int32_t>(texts.offsets.size() - 1); }
  bool are_same(int32_t row, int32_t other) const;

  // A row is in one of the two, or in neither. Lists of numbers are kept from being spelt, since
  // they may be most of the file.
  Attribute texts{.type = AttributeType::kTags};
  Attribute reals{.type = AttributeType::kVector};
  bool has_lists = false;  // that the format itself knew as lists

 private:
  void add_texts(const Value& value, Arena& arena);
};

// What is known of a column apart from its cells.
struct ColumnHints {
  std::optional<AttributeType> type;  // found from the cells and the name, if absent
  const Attribute* older = nullptr;   // the same column of an earlier table, whose type it takes
  bool is_named = true;
  bool prefers_decimal_comma = false;  // 1,234 is then less than 2
  char delimiter = 0;                  // of lists, if the header declares one
  TimeFormat time_format = TimeFormat::kAuto;
  Missing missing = Missing::kStop;  // kSkip: a cell that does not fit the type is empty

  std::string types_option;                   // that overrides a type, for messages; or empty
  std::function<std::string(int32_t)> place;  // of a row, likewise
};

// Throws an InputError that names the first cell that does not fit.
Attribute typed(const Cells& cells, const ColumnHints& hints);

}  // namespace hastu::data
