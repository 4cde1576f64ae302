// A table of items, or of users, in memory: a row for each ID, and typed columns.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/log/id_map.h"
#include "data/log/read_options.h"

namespace hastu::data {

enum class AttributeType {
  kCategory,  // one value of a few
  kTags,      // any number of those
  kText,      // words
  kNumber,
  kVector,  // as many numbers in every row
  kLabel,   // such as a URL: it can be shown and tested, and no model reads it
};
template <>
inline constexpr std::array kChoiceNames<AttributeType>{"category", "tags",   "text",
                                                        "number",   "vector", "label"};

// A column. Row r has the entries [offsets[r], offsets[r + 1]), and none if its cell is empty.
struct Attribute {
  std::string name;
  AttributeType type = AttributeType::kCategory;
  std::vector<int64_t> offsets{0};

  IdMap values;                  // of categories, tags and labels; each whole text is one
  std::vector<int32_t> entries;  // indices into `values`
  std::vector<double> numbers;   // the entries of a number
  std::vector<float> vectors;    // those of a vector

  template <class Entry>
  std::span<const Entry> of_row(const std::vector<Entry>& all, int32_t row) const {
    return std::span(all).subspan(offsets[row], offsets[row + 1] - offsets[row]);
  }
  bool is_empty(int32_t row) const { return offsets[row] == offsets[row + 1]; }
  int64_t width() const;  // of a vector; 0 if no row has one

  void add_empty_row() { offsets.push_back(offsets.back()); }
  void add_row(const Attribute& source, int32_t row);  // which is of the same type

  bool operator==(const Attribute&) const = default;
};

struct AttributeTable {
  IdMap ids;  // of the rows
  std::vector<Attribute> columns;

  bool empty() const { return ids.size() == 0; }
  const Attribute* find(std::string_view name) const;  // null if there is no such column
  bool operator==(const AttributeTable&) const = default;
};

// "3,883 rows: title (text), genres (tags, 18 values)"
std::string describe(const AttributeTable& table);

// The rows and columns of `older`, in their places, and then those that only `newer` has. Where
// both have a cell, that of `newer` wins, even if it is empty. Each of the older `values` keeps its
// index. Throws an InputError if a column's type or width differs.
AttributeTable merged(const AttributeTable& older, const AttributeTable& newer);

// A row for each of `ids`: the table's, or an empty one.
AttributeTable rows_of(const AttributeTable& table, const IdMap& ids);

}  // namespace hastu::data
