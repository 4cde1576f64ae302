// Reads a table of items or of users from any format that a log may have.
#pragma once

#include <filesystem>
#include <string>

#include "data/items/attributes.h"
#include "data/log/column_names.h"

namespace hastu::data {

struct AttributeOptions {
  Role role = Role::kItem;  // or kUser
  // As --item-types and --user-types take it: "id=sku,price=number,4=tags,notes=skip,header=no".
  // What it leaves out is found.
  std::string types;
  ReadOptions reading;  // of which `encoding`, `quotes`, `ids` and `missing` count

  // Each may be null.
  const IdMap* known = nullptr;           // the log's IDs, of which the ID column must have some
  const AttributeTable* older = nullptr;  // whose columns keep their types
};

// `path` is a file, or a folder of its parts. A row that is repeated counts once. Throws an
// InputError, with the place, if an ID is missing or has two different rows, or if a cell does not
// fit its column.
AttributeTable read_attributes(const std::filesystem::path& path,
                               const AttributeOptions& options = {});

}  // namespace hastu::data
