#include "data/items/attributes.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace hastu::data {
namespace {

void check_is_same_kind(const Attribute& older, const Attribute& newer) {
  if (older.type != newer.type) {
    throw InputError("column {} has the type {}, but had the type {}", cite(newer.name),
                     choice_name(newer.type), choice_name(older.type));
  }
  if (older.width() != 0 && newer.width() != 0 && older.width() != newer.width()) {
    throw InputError("column {} has vectors of {} numbers, but had vectors of {}", cite(newer.name),
                     newer.width(), older.width());
  }
}

// Either column may be null. `newer_rows` has each merged row's place in `newer`, or -1.
Attribute merged_column(const Attribute* older, const Attribute* newer,
                        std::span<const int32_t> newer_rows) {
  const Attribute& either = older != nullptr ? *older : *newer;
  Attribute column{.name = either.name, .type = either.type};
  if (older != nullptr) column.values = older->values;
  const int64_t older_rows = older != nullptr ? std::ssize(older->offsets) - 1 : 0;
  for (int32_t row = 0; row < std::ssize(newer_rows); ++row) {
    if (newer != nullptr && newer_rows[row] >= 0) {
      column.add_row(*newer, newer_rows[row]);
    } else if (row < older_rows) {
      column.add_row(*older, row);
    } else {
      column.add_empty_row();
    }
  }
  return column;
}

}  // namespace

int64_t Attribute::width() const {
  if (type != AttributeType::kVector || vectors.empty()) return 0;
  return *std::ranges::upper_bound(offsets, 0);
}

void Attribute::add_row(const Attribute& source, int32_t row) {
  if (type == AttributeType::kNumber) {
    std::ranges::copy(source.of_row(source.numbers, row), std::back_inserter(numbers));
  } else if (type == AttributeType::kVector) {
    const std::span<const float> vector = source.of_row(source.vectors, row);
    vectors.insert(vectors.end(), vector.begin(), vector.end());
  } else {
    for (const int32_t entry : source.of_row(source.entries, row)) {
      entries.push_back(values.add(source.values[entry]));
    }
  }
  offsets.push_back(offsets.back() + source.offsets[row + 1] - source.offsets[row]);
}

const Attribute* AttributeTable::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Attribute::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string describe(const AttributeTable& table) {
  std::vector<std::string> columns;
  for (const Attribute& column : table.columns) {
    std::string detail;
    if (column.offsets.back() == 0) {
      detail = ", empty";
    } else if (column.type == AttributeType::kVector) {
      detail = fmt::format(" of {}", column.width());
    } else if (column.type == AttributeType::kCategory || column.type == AttributeType::kTags) {
      detail = fmt::format(", {} value{}", fmt::group_digits(column.values.size()),
                           column.values.size() == 1 ? "" : "s");
    }
    columns.push_back(
        fmt::format("{} ({}{})", printable(column.name), choice_name(column.type), detail));
  }
  return fmt::format("{} row{}: {}", fmt::group_digits(table.ids.size()),
                     table.ids.size() == 1 ? "" : "s",
                     columns.empty() ? "IDs alone" : list_of(columns));
}

AttributeTable merged(const AttributeTable& older, const AttributeTable& newer) {
  AttributeTable table{.ids = older.ids};
  std::vector<int32_t> newer_rows(older.ids.size(), -1);
  for (int32_t row = 0; row < newer.ids.size(); ++row) {
    const int32_t place = table.ids.add(newer.ids[row]);
    newer_rows.resize(table.ids.size());
    newer_rows[place] = row;
  }
  for (const Attribute& column : older.columns) {
    const Attribute* twin = newer.find(column.name);
    if (twin != nullptr) check_is_same_kind(column, *twin);
    table.columns.push_back(merged_column(&column, twin, newer_rows));
  }
  for (const Attribute& column : newer.columns) {
    if (older.find(column.name) != nullptr) continue;
    table.columns.push_back(merged_column(nullptr, &column, newer_rows));
  }
  return table;
}

AttributeTable rows_of(const AttributeTable& table, const IdMap& ids) {
  std::vector<int32_t> rows(ids.size());
  for (int32_t row = 0; row < ids.size(); ++row) rows[row] = table.ids.find(ids[row]).value_or(-1);
  AttributeTable chosen{.ids = ids};
  for (const Attribute& column : table.columns) {
    chosen.columns.push_back(merged_column(nullptr, &column, rows));
  }
  return chosen;
}

}  // namespace hastu::data
