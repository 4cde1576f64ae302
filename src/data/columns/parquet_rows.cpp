#include "data/columns/parquet_rows.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <fstream>

#include "core/error.h"
#include "core/plugin.h"
#include "core/text.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSampleRows = 500;

// The plug-in is never unloaded: Arrow's threads and its allocator live in it.
auto* find_plugin(const std::string& file_name) {
  void* entry =
      plugin_entry(beside_program("hastu_parquet.so"), "hastu_open_parquet_1", RTLD_LOCAL);
  if (entry == nullptr) {
    throw InputError(fmt::format(
        "{} is a Parquet file, which needs a plug-in: run `make parquet` and build hastu again, or "
        "under pip install 'hastu[parquet]', or save the log as CSV ({})",
        file_name, dlerror()));
  }
  return reinterpret_cast<decltype(&hastu_open_parquet_1)>(entry);
}

// Runs `call`, which goes into the plug-in.
template <class Call>
auto blaming(const std::string& file_name, Call call) {
  try {
    return call();
  } catch (const std::exception& error) {
    throw InputError(
        fmt::format("cannot read {}, which may be damaged: {}", file_name, error.what()));
  }
}

}  // namespace

// It starts with "PAR1", and ends with the footer's length, whose top byte is 0, and "PAR1".
bool is_parquet(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;  // a pipe is read only once
  std::string first(4, ' ');
  std::string last(5, ' ');
  std::ifstream file(path, std::ios::binary);
  file.read(first.data(), std::ssize(first));
  file.seekg(-std::ssize(last), std::ios::end).read(last.data(), std::ssize(last));
  return first == "PAR1" && last == '\0' + first;
}

ParquetRows::ParquetRows(const fs::path& path) : file_name_(path) {
  auto* open = find_plugin(file_name_);
  blaming(file_name_, [&] {
    table_.reset(open(path.c_str()));
    fields_ = table_->fields();
  });
}

Sample ParquetRows::take_sample() {
  Sample sample{.starts_with_header = true};
  std::vector<std::string>& names = sample.rows.emplace_back();
  std::vector<size_t> with_text;
  for (size_t index = 0; index < fields_.size(); ++index) {
    names.push_back(fields_[index].name);
    if (fields_[index].has_text) with_text.push_back(index);
  }
  if (with_text.empty()) return sample;

  select(with_text);
  for (Row row = next(); !row.empty() && sample.rows.size() <= kSampleRows; row = next()) {
    sample.rows.emplace_back(row.begin(), row.end());
  }
  return sample;
}

void ParquetRows::start(const Layout& layout) {
  const std::vector<size_t> used = layout.used();
  for (const size_t index : used) {
    if (fields_[index].has_text) continue;
    throw InputError(
        "{}: column {} has the type {}, not a number, string or time; {} chooses another",
        file_name_, cite(fields_[index].name), cite(fields_[index].type), option("columns"));
  }
  select(used);
}

void ParquetRows::select(const std::vector<size_t>& fields) {
  blaming(file_name_, [&] { table_->select(fields); });
  row_.assign(fields_.size(), {});
  rows_read_ = 0;
}

Row ParquetRows::next() {
  ++rows_read_;
  return blaming(file_name_, [&] { return table_->read_row(row_); }) ? Row(row_) : Row();
}

std::string ParquetRows::place() const {
  return fmt::format("{}, row {}", file_name_, rows_read_);
}

void ParquetRows::fail(const Message& problem) const {
  throw InputError("{}: {}", place(), problem);
}

}  // namespace hastu::data
