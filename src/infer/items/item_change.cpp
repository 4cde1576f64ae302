#include "infer/items/item_change.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "core/text.h"
#include "data/items/cells.h"
#include "infer/request.h"

namespace hastu::infer {
namespace {

using data::Value;

// A string stays in `json`. A list within a list is run together, and an object is its text.
Value cell_value(const Json& json, data::Arena& arena) {
  if (json.is_null()) return {};
  if (const auto* text = json.as<std::string>()) return Value::of_text(*text);
  if (const auto* integer = json.as<int64_t>()) return Value::of_integer(*integer);
  if (const auto* real = json.as<double>()) return Value::of_real(*real);
  const auto* list = json.as<Json::Array>();
  if (list == nullptr) return Value::of_text(arena.copy(json.dump()));
  const std::span<Value> items = arena.values(list->size());
  for (size_t index = 0; index < items.size(); ++index) {
    items[index] = cell_value((*list)[index], arena);
  }
  return Value::of_list(items);
}

// `posted` has the cells that change, by row.
data::Attribute with_posted(const data::Attribute& present, const std::map<int32_t, Json>& posted,
                            data::ColumnHints hints, const data::IdMap& ids) {
  data::Attribute column{.name = present.name, .type = present.type};
  data::Arena arena;
  for (int32_t row = 0; row < ids.size(); ++row) {
    const auto found = posted.find(row);
    if (found == posted.end()) {
      column.add_row(present, row);
      continue;
    }
    // Each is read by itself, so that it means the same whatever it was posted with.
    data::Cells cell(present.name);
    cell.add(cell_value(found->second, arena), arena);
    hints.place = [&](int32_t /*row*/) { return "item " + cite(ids[row]); };
    column.add_row(data::typed(cell, hints), 0);
  }
  return column;
}

}  // namespace

Json json_of(const Cell& cell) {
  if (const auto* vector = std::get_if<std::vector<float>>(&cell)) {
    Json list = Json::array();  // with the digits of a float, and not of the nearest double
    for (const float number : *vector) list.push_back(parse_finite(fmt::to_string(number)));
    return list;
  }
  if (const auto* tags = std::get_if<std::vector<std::string>>(&cell)) return *tags;
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  const double* number = std::get_if<double>(&cell);
  if (number == nullptr) return {};
  const bool is_whole = std::abs(*number) < 0x1p53 && *number == std::floor(*number);
  return is_whole ? Json(static_cast<int64_t>(*number)) : Json(*number);
}

data::AttributeTable changed_rows(const Catalogue& catalogue, std::span<const ItemChange> changes,
                                  data::Missing misfits) try {
  const data::AttributeTable& columns = catalogue.columns();
  data::IdMap ids;
  std::vector<std::map<int32_t, Json>> posted(columns.columns.size());
  for (const ItemChange& change : changes) {
    if (change.cells.empty()) continue;
    const int32_t row = ids.add(change.item);
    for (const auto& [name, cell] : JsonField::parse(change.cells, "a row").members()) {
      try {
        posted[data::column_named(columns, name, "items")][row] = cell.json();
      } catch (const InputError&) {
        if (misfits != data::Missing::kSkip) throw;
      }
    }
  }
  data::AttributeTable rows = catalogue.rows_of(ids);
  for (size_t index = 0; index < posted.size(); ++index) {
    const data::Attribute& older = columns.columns[index];
    if (posted[index].empty()) continue;
    if (older.type == data::AttributeType::kVector && older.width() == 0) {
      if (misfits == data::Missing::kSkip) continue;
      throw InputError("column {} has no vector yet, to give the others their length",
                       cite(older.name));
    }
    rows.columns[index] =
        with_posted(rows.columns[index], posted[index], {.older = &older, .missing = misfits}, ids);
  }
  return rows;
} catch (const InputError& error) {
  throw Refusal("items", error.message());
}

}  // namespace hastu::infer
