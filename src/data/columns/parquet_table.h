// What the Parquet plug-in (src/parquet) offers: a file's values as text, like those of a CSV file.
// Arrow stays behind this interface, so that the command starts without it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hastu::data {

// Every method throws a std::exception if the file is damaged.
class ParquetTable {
 public:
  struct Field {
    std::string name;
    std::string type;
    bool has_text = false;  // it is a number, a string or a time, and not a list, say
  };

  virtual ~ParquetTable() = default;

  virtual std::vector<Field> fields() const = 0;
  // Goes back to the first row, to read these fields, which have text and are in rising order.
  virtual void select(const std::vector<size_t>& fields) = 0;
  // Sets the selected fields of `row` until the next call, a null as empty. False at the end.
  virtual bool read_row(std::span<std::string_view> row) = 0;
};

// The plug-in's one entry. The caller owns the result. The number rises with each change above.
extern "C" ParquetTable* hastu_open_parquet_1(const char* path);

}  // namespace hastu::data
