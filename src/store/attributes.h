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

// A file with one table of items, which the libraries take, since they have no readers of logs.
inline constexpr Format kItemsFormat{"hastu-items", 1, 1};
void save_items(const std::filesystem::path& path, const data::AttributeTable& table,
                const Readers& readers);
data::AttributeTable read_items(const std::filesystem::path& path);

}  // namespace hastu::store
