// Hive's partitions: the values that all of a file's rows share are in the names of its folders.
#include <algorithm>
#include <charconv>

#include "core/text.h"
#include "data/columns/formats.h"

namespace hastu::data {
namespace {

// Hive writes ':' as %3A, and a word of its own for a null.
std::string unescape_partition(std::string_view text) {
  if (text == "__HIVE_DEFAULT_PARTITION__") return {};
  std::string plain;
  for (size_t index = 0; index < text.size(); ++index) {
    uint8_t byte = 0;
    const char* digits = text.data() + index + 1;
    const bool is_escape = text[index] == '%' && index + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[index];
    if (is_escape) index += 2;
  }
  return plain;
}

class PartitionedTable : public Table {
 public:
  PartitionedTable(std::unique_ptr<Table> file, const std::filesystem::path& path)
      : Table(*file), file_(std::move(file)), width_(sample.rows.front().size()) {
    for (Fields& row : sample.rows) row.resize(width_);
    for (const std::filesystem::path& folder : path.parent_path()) {
      const std::string text = folder.string();
      const std::string key = unescape_partition(before(text, "="));
      const Fields& names = sample.rows.front();
      if (key.empty() || !contains(text, "=") || std::ranges::count(names, key) > 0) continue;
      values_.push_back(unescape_partition(after(text, "=")));
      for (Fields& row : sample.rows) row.push_back(&row == &names ? key : values_.back());
    }
    sample.partitions = values_.size();
  }

  void start(const Selection& selection) override {
    Selection own = selection;
    std::erase_if(own.columns, [&](size_t column) { return column >= width_; });
    added_.assign(selection.columns.begin() + std::ssize(own.columns), selection.columns.end());
    file_->start(own);
  }

  Batch read() override {
    Batch batch = file_->read();
    multiline_rows = file_->multiline_rows;
    batch.columns.resize(width_ + values_.size());
    for (const size_t column : added_) {
      const std::string_view value = batch.arena.copy(values_[column - width_]);
      batch.columns[column].assign(batch.size(), Value::of_text(value));
    }
    return batch;
  }

 private:
  std::unique_ptr<Table> file_;
  size_t width_;  // of the file
  std::vector<std::string> values_;
  std::vector<size_t> added_;  // the selected columns that are partitions
};

}  // namespace

std::unique_ptr<Table> with_partitions(std::unique_ptr<Table> table,
                                       const std::filesystem::path& path) {
  if (!contains(path.parent_path().string(), "=")) return table;
  return std::make_unique<PartitionedTable>(std::move(table), path);
}

}  // namespace hastu::data
