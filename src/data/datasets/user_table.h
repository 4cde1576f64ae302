// A data set's file of users, such as MovieLens's users.dat: one row a user.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "data/datasets/named_sets.h"
#include "data/log/id_map.h"

namespace hastu::data {

class UserTable {
 public:
  UserTable() = default;
  // The user is the first column. Without a header, the columns are the set's contexts.
  UserTable(const std::filesystem::path& path, const NamedSet& set);

  const std::vector<std::string>& columns() const { return columns_; }
  std::string_view value(std::string_view user, size_t column) const;  // empty without a row

 private:
  std::vector<std::string> columns_;
  IdMap users_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace hastu::data
