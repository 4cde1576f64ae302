// The options that give training its tables of items and of users.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "data/items/attribute_reader.h"
#include "train/run.h"

namespace hastu::cli {

// Says on stderr how it was understood. Its columns keep the types that they have in `earlier`,
// which may be null. An empty path gives an empty table.
data::AttributeTable read_table(const std::string& path, data::AttributeOptions options,
                                const model::Attributes* earlier);

class TableOptions {
 public:
  void add_to(CLI::App& command);

  bool has_users() const { return !users_.empty(); }
  std::vector<std::filesystem::path> paths() const;

  // Says on stderr how each was understood. `earlier` is that of a run to go on from, or null.
  train::Tables read(const data::Interactions& log, const data::ReadOptions& reading,
                     const model::Vocabulary* earlier) const;

 private:
  std::string items_, item_types_;
  std::string users_, user_types_;
};

}  // namespace hastu::cli
