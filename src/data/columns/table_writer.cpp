#include "data/columns/table_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "data/columns/formats.h"

namespace hastu::data {
namespace {

class CsvWriter : public TableWriter {
 public:
  CsvWriter(std::vector<Field> fields, Sink sink)
      : fields_(std::move(fields)), sink_(std::move(sink)) {
    for (const Field& field : fields_) {
      if (field.type != Field::Type::kFloats) add_text(field.name);
      for (int64_t index = 0; index < field.width; ++index) {
        add_text(fmt::format("{}_{}", field.name, index));
      }
    }
    text_.back() = '\n';
  }

  void add(std::span<const Value> row) override {
    for (size_t index = 0; index < row.size(); ++index) add_cell(fields_[index], row[index]);
    text_.back() = '\n';
    if (text_.size() >= Batch::kBytes) finish();
  }

  void finish() override {
    sink_(std::as_bytes(std::span(text_)));
    text_.clear();
  }

 private:
  // Each of these ends with a comma.
  void add_cell(const Field& field, const Value& value) {
    if (value.is(Value::Type::kNull)) {
      text_.append(field.type == Field::Type::kFloats ? field.width : 1, ',');
      return;
    }
    switch (field.type) {
      case Field::Type::kText:
        return add_text(value.text());
      case Field::Type::kInteger:
        return add_number(value.integer());
      case Field::Type::kFloat:
        return add_number(static_cast<float>(value.real()));
      case Field::Type::kDouble:
        return add_number(value.real());
      case Field::Type::kTexts: {
        std::vector<std::string> parts;
        for (const Value& part : value.items()) parts.emplace_back(part.text());
        return add_text(join(parts, "|"));
      }
      case Field::Type::kFloats:
        for (const Value& part : value.items()) add_number(static_cast<float>(part.real()));
    }
  }

  template <class Number>
  void add_number(Number number) {
    fmt::format_to(std::back_inserter(text_), "{},", number);
  }

  // A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
  // Text that has such apostrophes of its own gets one more, so that a reader can undo it.
  void add_text(std::string_view text) {
    const size_t first = text.find_first_not_of("' ");
    const bool is_formula =
        first != text.npos && contains("=+-@\t\r", text.substr(first, 1)) && !parse_finite(text);
    const bool is_quoted = text.find_first_of(",;\"\t\r\n") != text.npos || trim(text) != text;
    if (is_quoted) text_ += '"';
    if (is_formula) text_ += '\'';
    for (const char c : text) text_.append(c == '"' ? 2 : 1, c);
    text_ += is_quoted ? "\"," : ",";
  }

  std::vector<Field> fields_;
  Sink sink_;
  std::string text_;
};

bool is_named_parquet(const std::filesystem::path& path) {
  const std::string ending = lower_case(path.extension().string());
  if (ending == ".csv" || ending == ".parquet") return ending == ".parquet";
  throw InputError("{} has to end with .csv or .parquet, which says its format", path.string());
}

auto* parquet_writer_for(const std::filesystem::path& path) {
  return reinterpret_cast<decltype(&hastu_write_parquet_1)>(
      parquet_entry("hastu_write_parquet_1", path));
}

class TableFile : public TableWriter {
 public:
  TableFile(const std::filesystem::path& path, std::vector<Field> fields, const Readers& readers)
      : file_(path, readers) {
    const Sink sink = [this](std::span<const std::byte> bytes) { file_.write(bytes); };
    if (is_named_parquet(path)) {
      writer_.reset(parquet_writer_for(path)(fields, sink));
    } else {
      writer_ = std::make_unique<CsvWriter>(std::move(fields), sink);
    }
  }

  void add(std::span<const Value> row) override { writer_->add(row); }

  void finish() override {
    writer_->finish();
    file_.commit();
  }

 private:
  AtomicFile file_;
  std::unique_ptr<TableWriter> writer_;
};

}  // namespace

void check_table_path(const std::filesystem::path& path) {
  if (is_named_parquet(path)) parquet_writer_for(path);
  check_writable(path);
}

std::unique_ptr<TableWriter> create_table(const std::filesystem::path& path,
                                          std::vector<Field> fields, const Readers& readers) {
  for (const Field& field : fields) {
    if (std::ranges::count(fields, field.name, &Field::name) == 1) continue;
    throw InputError("{} would have two columns named {}", path.string(), cite(field.name));
  }
  return std::make_unique<TableFile>(path, std::move(fields), readers);
}

}  // namespace hastu::data
