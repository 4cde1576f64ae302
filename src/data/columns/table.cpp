#include "data/columns/table.h"

#include <algorithm>

#include "data/columns/formats.h"
#include "data/columns/log_file.h"
#include "data/columns/piped_table.h"

namespace hastu::data {

Batch Table::new_batch(size_t width, const std::vector<size_t>& columns,
                       std::string place_prefix) const {
  Batch batch{.place_prefix = std::move(place_prefix)};
  batch.columns.resize(width);
  const size_t rows = Batch::kRows / (columns.size() / 16 + 1);
  batch.numbers.reserve(rows);
  for (const size_t column : columns) batch.columns[column].reserve(rows);
  return batch;
}

void Table::set_sample(Fields names, Batch& first_rows) {
  sample.header = HeaderRow::kYes;
  sample.rows = {std::move(names)};
  for (size_t row = 0; row < std::min(first_rows.size(), kSampleRows); ++row) {
    Fields& fields = sample.rows.emplace_back();
    for (const std::vector<Value>& column : first_rows.columns) {
      fields.emplace_back(column.empty() ? "" : spell(column[row], first_rows.arena));
    }
  }
}

std::unique_ptr<Table> open_table(const std::filesystem::path& path, const ReadOptions& options,
                                  const ColumnRequest& request, Questions& questions) {
  if (is_parquet(path)) return open_parquet(path);
  auto file = std::make_unique<LogFile>(path, options.encoding);
  const std::string member = file->member();
  std::unique_ptr<Table> table;
  switch (file->format()) {
    case LogFile::Format::kText:
      table = open_text(std::move(file), options, request, questions);
      break;
    case LogFile::Format::kJson:
      table = open_json(std::move(file), request.table_of.has_value());
      break;
    case LogFile::Format::kWorkbook:
      table = open_sheet(*file, request);
      break;
    case LogFile::Format::kPipedTable:
      table = open_piped_table(std::move(file));
      break;
  }
  table->member = member;
  return table;
}

}  // namespace hastu::data
