// A file of any format, as a sample from which its columns are chosen and then as typed batches.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "data/columns/batch.h"
#include "data/columns/sample.h"
#include "data/questions.h"

namespace hastu::data {

struct Selection {
  std::vector<size_t> columns;  // in rising order

  // Of text and sheets, in which the first row may be either a header or an event.
  bool skips_first_row = false;
  // Of text. A row has from `fewest_fields` to `most_fields`, not counting empty ones past those.
  size_t fewest_fields = 0;
  size_t most_fields = 0;
  bool rows_are_histories = false;  // column 1 is the list of all fields after the first
};

// Every method throws an InputError, with the place, if the file is malformed or past a limit.
class Table {
 public:
  static constexpr size_t kSampleRows = 1000;

  virtual ~Table() = default;

  virtual void start(const Selection& selection) = 0;  // once, before read()
  virtual Batch read() = 0;                            // with no rows at the end

  std::string name;    // for messages
  std::string member;  // empty unless the file is in an archive
  std::string format;  // "comma-separated", "JSON Lines"
  Sample sample;       // with no rows if the file is empty
  int64_t multiline_rows = 0;

 protected:
  Batch new_batch(size_t width, const std::vector<size_t>& columns, std::string place_prefix) const;
  // For a format that says what its columns are.
  void set_sample(Fields names, Batch& first_rows);
};

// The format is told from the contents. `questions` has to outlast the table.
std::unique_ptr<Table> open_table(const std::filesystem::path& path, const ReadOptions& options,
                                  const ColumnRequest& request, Questions& questions);

}  // namespace hastu::data
