// Which column of a table of attributes has the IDs, and what the others are called.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/columns/table.h"
#include "data/items/attribute_reader.h"
#include "data/items/cells.h"

namespace hastu::data {

// AttributeOptions::types, taken apart.
struct TypeRequest {
  struct Column {
    std::string name;                   // or its number, from 1
    std::optional<AttributeType> type;  // none if it is to be left out
  };

  explicit TypeRequest(const AttributeOptions& options);

  std::string option_name;  // "item_types"
  std::string id;           // a name or a number; or empty
  HeaderRow header = HeaderRow::kAuto;
  std::vector<Column> columns;
};

struct TableLayout {
  struct Column {
    size_t index;
    std::string name;
    ColumnHints hints;
  };

  size_t id = 0;
  std::string id_name;  // empty without a header
  std::vector<Column> columns;
  Selection selection;
};

TableLayout choose_table_layout(const Table& table, const TypeRequest& request,
                                const AttributeOptions& options);

}  // namespace hastu::data
