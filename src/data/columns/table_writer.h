// Writes rows of typed values as CSV or as Parquet.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/readers.h"
#include "data/columns/batch.h"

namespace hastu::data {

struct Field {
  enum class Type { kText, kInteger, kFloat, kDouble, kTexts, kFloats };

  std::string name;
  Type type;
  int64_t width = 0;  // of kFloats, each of which has a column of its own in CSV
};

class TableWriter {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;

  virtual ~TableWriter() = default;

  // A value for each field: of its type, or null. It need not outlast the call.
  virtual void add(std::span<const Value> row) = 0;
  virtual void finish() = 0;
};

// Throws an InputError, before any work, unless the name ends with .csv or .parquet and such a file
// can be written.
void check_table_path(const std::filesystem::path& path);

// The file takes its name at finish().
std::unique_ptr<TableWriter> create_table(const std::filesystem::path& path,
                                          std::vector<Field> fields, const Readers& readers);

}  // namespace hastu::data

// The Parquet plug-in's entry for writing. The caller owns the writer.
extern "C" hastu::data::TableWriter* hastu_write_parquet_1(
    const std::vector<hastu::data::Field>& fields, const hastu::data::TableWriter::Sink& sink);
