// The rows of a Parquet file, through the plug-in that lies beside the running program.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/message.h"
#include "data/columns/parquet_table.h"
#include "data/log/layout.h"

namespace hastu::data {

bool is_parquet(const std::filesystem::path& path);  // a whole one, told by its contents

// Throws an InputError if the plug-in is missing or the file is damaged.
class ParquetRows {
 public:
  explicit ParquetRows(const std::filesystem::path& path);

  Sample take_sample();  // the names, and the first rows

  // Goes back to the first row. After it, only the layout's columns are read.
  void start(const Layout& layout);
  Row next();  // valid until the next call; empty at the end

  std::string place() const;  // of the last row: "log.parquet, row 7"
  [[noreturn]] void fail(const Message& problem) const;

 private:
  void select(const std::vector<size_t>& fields);

  std::string file_name_;
  std::unique_ptr<ParquetTable> table_;
  std::vector<ParquetTable::Field> fields_;
  std::vector<std::string_view> row_;
  int64_t rows_read_ = 0;
};

}  // namespace hastu::data
