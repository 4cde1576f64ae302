// A Parquet file as a table. Apache Arrow decodes it, in a plug-in so that the command starts
// without it, and hands the columns over through its C interface.
#include <dlfcn.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <optional>

#include "core/plugin.h"
#include "core/text.h"
#include "data/columns/arrow_reader.h"
#include "data/columns/formats.h"

namespace hastu::data {
namespace {

class ParquetTable : public Table {
 public:
  explicit ParquetTable(const std::filesystem::path& path)
      : stream_of_(
            reinterpret_cast<decltype(stream_of_)>(parquet_entry("hastu_read_parquet_2", path))) {
    name = path;
    format = "Parquet";
    with_file_name([&] {
      open(nullptr, 0, kSampleRows);
      columns_ = reader_->columns();
      Fields names;
      for (const ArrowReader::Column& column : columns_) names.push_back(column.name);
      std::vector<size_t> all(names.size());
      std::iota(all.begin(), all.end(), 0);
      Batch batch = new_batch(all.size(), {}, "");
      reader_->read(all, all, batch, kSampleRows);
      set_sample(std::move(names), batch);
    });
  }

  // Only the fields that hold the selected columns are decoded.
  void start(const Selection& selection) override {
    targets_ = selection.columns;
    std::vector<int> fields;
    for (const size_t target : targets_) {
      const ArrowReader::Column& column = columns_[target];
      if (!column.unreadable.empty()) {
        throw InputError(
            "{}: column {} has Arrow's type {}, not a number, string, time or list; {} chooses "
            "another",
            name, cite(column.name), cite(column.unreadable), option("columns"));
      }
      if (fields.empty() || fields.back() != column.field) fields.push_back(column.field);
    }
    size_t source = 0;
    for (size_t index = 0; index < columns_.size(); ++index) {
      if (std::ranges::binary_search(targets_, index)) sources_.push_back(source);
      if (std::ranges::binary_search(fields, columns_[index].field)) ++source;
    }
    with_file_name([&] { open(fields.data(), static_cast<int>(fields.size()), 4 * Batch::kRows); });
  }

  Batch read() override {
    Batch batch = new_batch(columns_.size(), targets_, name + ", row ");
    with_file_name([&] { reader_->read(sources_, targets_, batch); });
    return batch;
  }

 private:
  void open(const int* fields, int field_count, int64_t batch_rows) {
    ArrowArrayStream stream{};
    stream_of_(name.c_str(), fields, field_count, batch_rows, &stream);
    reader_.emplace(stream);
  }

  // Adds the file's name to any error that `call` throws.
  template <class Call>
  void with_file_name(Call call) {
    try {
      call();
    } catch (const std::exception& error) {
      throw InputError("cannot read {}, which may be damaged: {}", name, printable(error.what()));
    }
  }

  decltype(&hastu_read_parquet_2) stream_of_;
  std::optional<ArrowReader> reader_;
  std::vector<ArrowReader::Column> columns_;  // of the whole file
  std::vector<size_t> targets_;               // the selected ones among those
  std::vector<size_t> sources_;               // and among the reader's
};

}  // namespace

// The plug-in is never unloaded: Arrow's threads and its allocator live in it.
void* parquet_entry(const char* entry, const std::string& file_name) {
  if (void* found = plugin_entry(beside_program("hastu_parquet.so"), entry, RTLD_LOCAL))
    return found;
  throw InputError(
      "{} is a Parquet file, which needs a plug-in: run `make parquet` and build hastu again, or "
      "use CSV ({})",
      file_name, dlerror());
}

// It starts with "PAR1", and ends with the footer's length, whose top byte is 0, and "PAR1".
bool is_parquet(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;  // a pipe is read only once
  std::string first(4, ' ');
  std::string last(5, ' ');
  std::ifstream file(path, std::ios::binary);
  file.read(first.data(), std::ssize(first));
  file.seekg(-std::ssize(last), std::ios::end).read(last.data(), std::ssize(last));
  return first == "PAR1" && last == '\0' + first;
}

std::unique_ptr<Table> open_parquet(const std::filesystem::path& path) {
  return std::make_unique<ParquetTable>(path);
}

}  // namespace hastu::data
