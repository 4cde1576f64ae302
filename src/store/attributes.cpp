#include "store/attributes.h"

#include <algorithm>
#include <cmath>

namespace hastu::store {
namespace {

using data::Attribute, data::AttributeType;

std::string column_prefix(const std::string& prefix, size_t index) {
  return prefix + ".columns." + std::to_string(index);
}

// Returns how many there are.
int64_t read_entries(const StoredFile& file, const std::string& prefix, Attribute& column) {
  const auto is_finite = [](auto number) { return std::isfinite(number); };
  bool is_sound = true;
  if (column.type == AttributeType::kNumber) {
    column.numbers = file.read_doubles(prefix + ".numbers");
    is_sound = std::ranges::all_of(column.numbers, is_finite);
  } else if (column.type == AttributeType::kVector) {
    column.vectors = file.read<float>(prefix + ".vectors");
    is_sound = std::ranges::all_of(column.vectors, is_finite);
  } else {
    column.values = file.read_ids(prefix + ".values");
    column.entries = file.read<int32_t>(prefix + ".entries");
    is_sound = std::ranges::all_of(
        column.entries, [&](int32_t entry) { return entry >= 0 && entry < column.values.size(); });
  }
  if (!is_sound) file.damaged(prefix + " has a value that no table can have");
  return std::ssize(column.numbers) + std::ssize(column.vectors) + std::ssize(column.entries);
}

bool has_rows_of_its_type(const Attribute& column) {
  const int64_t width = column.type == AttributeType::kVector ? column.width() : 1;
  const auto is_misshapen = [&](int64_t start, int64_t end) {
    return end != start && end != start + width;
  };
  return column.type == AttributeType::kTags ||
         std::ranges::adjacent_find(column.offsets, is_misshapen) == column.offsets.end();
}

}  // namespace

void add_attributes(FileWriter& file, const std::string& prefix,
                    const data::AttributeTable& table) {
  if (table.empty()) return;
  std::vector<std::string_view> names, types;
  for (const Attribute& column : table.columns) {
    const std::string own = column_prefix(prefix, names.size());
    names.push_back(column.name);
    types.push_back(data::choice_name(column.type));
    file.add_list(own + ".offsets", column.offsets);
    if (column.type == AttributeType::kNumber) {
      file.add_doubles(own + ".numbers", column.numbers);
    } else if (column.type == AttributeType::kVector) {
      file.add_list(own + ".vectors", column.vectors);
    } else {
      file.add_strings(own + ".values", column.values);
      file.add_list(own + ".entries", column.entries);
    }
  }
  file.add_strings(prefix + ".ids", table.ids);
  file.add_strings(prefix + ".names", names);
  file.add_strings(prefix + ".types", types);
}

data::AttributeTable read_attributes(const StoredFile& file, const std::string& prefix) {
  if (!file.has(prefix + ".ids.offsets")) return {};
  data::AttributeTable table{.ids = file.read_ids(prefix + ".ids")};
  const std::vector<std::string> names = file.read_strings(prefix + ".names");
  const std::vector<std::string> types = file.read_strings(prefix + ".types");
  if (names.size() != types.size()) file.damaged(prefix + " lacks a column's type");
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string own = column_prefix(prefix, index);
    const std::optional<AttributeType> type = data::choice_named<AttributeType>(types[index]);
    if (!type) file.damaged(own + " has an unknown type");
    Attribute column{.name = names[index], .type = *type};
    column.offsets = file.read_offsets(own + ".offsets", read_entries(file, own, column));
    if (std::ssize(column.offsets) != table.ids.size() + 1 || !has_rows_of_its_type(column)) {
      file.damaged(own + " does not fit its table");
    }
    table.columns.push_back(std::move(column));
  }
  return table;
}

void save_items(const std::filesystem::path& path, const data::AttributeTable& table,
                const Readers& readers) {
  FileWriter file;
  add_attributes(file, "items", table);
  file.write(path, kItemsFormat, {}, readers);
}

data::AttributeTable read_items(const std::filesystem::path& path) {
  return read_attributes(StoredFile(path, kItemsFormat), "items");
}

}  // namespace hastu::store
