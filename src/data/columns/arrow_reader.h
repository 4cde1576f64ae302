// Typed batches from a stream of Arrow's C interface. Each field of a struct is a column, as in
// JSON.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/columns/arrow_abi.h"
#include "data/columns/batch.h"

namespace hastu::data {

// Throws an InputError, without a file's name, if the stream fails or is past a limit.
class ArrowReader {
 public:
  // One level of an array's layout.
  struct Step {
    enum class Kind {
      kNull,
      kBoolean,
      kSigned,
      kUnsigned,
      kReal,
      kDecimal,
      kTime,
      kDays,
      kClock,
      kString,
      kStringView,
      kFixedString,
      kList,
      kListView,
      kFixedList,
      kStruct,
      kDictionary
    };

    Kind kind = Kind::kNull;
    int64_t width = 0;       // bytes of a number, an offset or a string; values of a fixed list
    int64_t parameter = 0;   // counts a second, a decimal's scale, or a struct's child
    bool is_binary = false;  // of a string
    bool is_signed = true;   // of a dictionary's indices
  };

  struct Column {
    std::string name;
    int field = 0;            // of the stream, which it lies in
    std::string unreadable;   // Arrow's code for its type, if it gives only nulls here
    std::vector<Step> steps;  // from the record batch down to its values
  };

  explicit ArrowReader(ArrowArrayStream& stream);  // takes it over

  const std::vector<Column>& columns() const { return columns_; }

  // Appends rows until `batch` is full or has `most_rows`, or the stream ends. Column `sources[n]`
  // goes to the batch's `targets[n]`.
  void read(const std::vector<size_t>& sources, const std::vector<size_t>& targets, Batch& batch,
            size_t most_rows = Batch::kRows);

 private:
  void add_columns(const ArrowSchema& schema, Column column);
  void check(int status) const;

  std::shared_ptr<ArrowArrayStream> stream_;
  std::vector<Column> columns_;
  std::shared_ptr<ArrowArray> array_;  // the record batch that is being read
  int64_t next_row_ = 0;               // in it
  int64_t rows_read_ = 0;
};

}  // namespace hastu::data
