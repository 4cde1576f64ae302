#include "cli/table_options.h"

#include <fmt/format.h>

#include <iostream>

namespace hastu::cli {

data::AttributeTable read_table(const std::string& path, data::AttributeOptions options,
                                const model::Attributes* earlier) {
  if (path.empty()) return {};
  if (earlier != nullptr) options.older = &earlier->table;
  data::AttributeTable table = data::read_attributes(path, options);
  std::cerr << path << ": " << data::describe(table) << '\n';
  if (options.known == nullptr) return table;
  int32_t logged = 0;
  for (int32_t row = 0; row < table.ids.size(); ++row) {
    logged += options.known->find(table.ids[row]) ? 1 : 0;
  }
  std::cerr << fmt::format("  it has {} of the log's {} {}s, and {} others\n", logged,
                           options.known->size(), data::name_of(options.role),
                           table.ids.size() - logged);
  return table;
}

void TableOptions::add_to(CLI::App& command) {
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    return command.add_option(name, value, help)->type_name(type)->group("Items and users");
  };
  CLI::Option* items = add("--items", items_, "FILE", "A table of items: the ID, and any features");
  add("--item-types", item_types_, "COLUMN=TYPE,..",
      "Overrides the types that are found: category, tags, text, number, vector, label or skip; "
      "id=COLUMN names the IDs")
      ->needs(items);
  CLI::Option* users = add("--users", users_, "FILE", "A table of users, likewise");
  add("--user-types", user_types_, "COLUMN=TYPE,..", "As --item-types")->needs(users);
}

std::vector<std::filesystem::path> TableOptions::paths() const {
  std::vector<std::filesystem::path> paths{items_, users_};
  std::erase(paths, "");
  return paths;
}

train::Tables TableOptions::read(const data::Interactions& log, const data::ReadOptions& reading,
                                 const model::Vocabulary* earlier) const {
  return {read_table(items_, {data::Role::kItem, item_types_, reading, &log.item_ids},
                     earlier != nullptr ? earlier->item_attributes() : nullptr),
          read_table(users_, {data::Role::kUser, user_types_, reading, &log.user_ids},
                     earlier != nullptr ? earlier->user_attributes() : nullptr)};
}

}  // namespace hastu::cli
