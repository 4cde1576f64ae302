// A table of items or of users, as tensors of a stored file.
#pragma once

#include <string>

#include "data/items/attributes.h"
#include "store/file.h"

namespace hastu::store {

// The tensors' names start with `prefix`. `table` must last until the file is written. An empty
// table adds nothing, and a file that has none gives an empty one.
void add_attributes(FileWriter& file, const std::string& prefix, const data::AttributeTable& table);
data::AttributeTable read_attributes(const StoredFile& file, const std::string& prefix);

}  // namespace hastu::store
