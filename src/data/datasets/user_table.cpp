#include "data/datasets/user_table.h"

#include <fmt/format.h>

#include "core/text.h"
#include "data/columns/log_file.h"
#include "data/columns/sample.h"

namespace hastu::data {

UserTable::UserTable(const std::filesystem::path& path, const NamedSet& set) {
  LogFile file(path);
  const Sample sample = take_sample(file.name(), file.head(), {});
  RowReader rows(
      file.name(), [&](std::span<char> buffer) { return file.read(buffer); }, sample.separator);
  Row row = rows.next();
  if (!row.empty() && usual_name_rank(Role::kUser, row[0])) {
    columns_.assign(row.begin(), row.end());
    row = rows.next();
  } else {
    columns_.resize(set.contexts.size());
    std::ranges::transform(set.contexts, columns_.begin(), &NamedFeature::name);
  }

  for (; !row.empty(); row = rows.next()) {
    if (row.size() != columns_.size()) {
      rows.fail(fmt::format("the row has {} fields, but there should be {}: {}", row.size(),
                            columns_.size(), list_of(columns_)));
    }
    if (users_.add(row[0]) != std::ssize(rows_)) {
      rows.fail(fmt::format("the user {} has a row already", cite(row[0])));
    }
    rows_.emplace_back(row.begin(), row.end());
  }
}

std::string_view UserTable::value(std::string_view user, size_t column) const {
  const std::optional<int32_t> row = users_.find(user);
  return row ? std::string_view(rows_[*row][column]) : std::string_view();
}

}  // namespace hastu::data
