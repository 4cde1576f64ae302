// The Parquet plug-in: data/columns/parquet_table.h on Apache Arrow.
#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "data/columns/parquet_table.h"

namespace hastu::data {
namespace {

using Array = std::shared_ptr<arrow::Array>;

constexpr int64_t kBatchRows = 4096;

void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

bool has_text(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (id == arrow::Type::DICTIONARY) {
    return has_text(*static_cast<const arrow::DictionaryType&>(type).value_type());
  }
  return arrow::is_numeric(id) || arrow::is_decimal(id) || arrow::is_base_binary_like(id) ||
         arrow::is_binary_view_like(id) || id == arrow::Type::TIMESTAMP ||
         id == arrow::Type::DATE32 || id == arrow::Type::DATE64 || id == arrow::Type::BOOL ||
         id == arrow::Type::NA;
}

// Without an exponent or a needless ".0": a data frame turns whole IDs into floats if one is
// missing.
Array text_of_floats(const arrow::Array& values) {
  const Array doubles = checked(arrow::compute::Cast(values, arrow::float64()));
  arrow::LargeStringBuilder text;
  std::array<char, 400> digits{};  // any double in fixed notation
  for (const std::optional<double> value : static_cast<const arrow::DoubleArray&>(*doubles)) {
    char* end = digits.data();
    if (value && !std::isnan(*value)) {
      end = std::to_chars(end, end + digits.size(), *value, std::chars_format::fixed).ptr;
    }
    check(text.Append(digits.data(), end - digits.data()));
  }
  return checked(text.Finish());
}

Array text_of(Array values) {
  if (arrow::is_floating(values->type_id())) return text_of_floats(*values);
  if (values->type_id() == arrow::Type::TIMESTAMP) {
    // The values are in UTC whatever the zone, and without it they need no database of zones.
    const auto unit = static_cast<const arrow::TimestampType&>(*values->type()).unit();
    values = checked(values->View(arrow::timestamp(unit)));
  }
  arrow::compute::CastOptions options;
  options.allow_invalid_utf8 = true;
  return checked(arrow::compute::Cast(*values, arrow::large_utf8(), options));
}

class ArrowTable : public ParquetTable {
 public:
  // It streams, so that memory does not grow with the size of a row group.
  explicit ArrowTable(const char* path) {
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches;
    batches.set_batch_size(kBatchRows);
    batches.set_pre_buffer(false);

    parquet::arrow::FileReaderBuilder builder;
    check(builder.OpenFile(path, /*memory_map=*/false, pages));
    file_ = checked(builder.properties(batches)->Build());
  }

  std::vector<Field> fields() const override {
    std::vector<Field> fields;
    for (const parquet::arrow::SchemaField& each : file_->manifest().schema_fields) {
      const arrow::DataType& type = *each.field->type();
      fields.push_back({each.field->name(), type.ToString(), each.is_leaf() && has_text(type)});
    }
    return fields;
  }

  void select(const std::vector<size_t>& fields) override {
    std::vector<int> row_groups(file_->num_row_groups());
    std::iota(row_groups.begin(), row_groups.end(), 0);
    std::vector<int> leaves;  // a nested field counts as several
    columns_.clear();
    for (const size_t field : fields) {
      leaves.push_back(file_->manifest().schema_fields[field].column_index);
      columns_.push_back({.field = field});
    }
    batches_ = checked(file_->GetRecordBatchReader(row_groups, leaves));
    rows_ = next_row_ = 0;
  }

  bool read_row(std::span<std::string_view> row) override {
    while (next_row_ == rows_) {
      if (!read_batch()) return false;
    }
    for (const Column& column : columns_) {
      const auto& text = static_cast<const arrow::LargeStringArray&>(*column.text);
      row[column.field] = text.IsNull(next_row_) ? std::string_view() : text.GetView(next_row_);
    }
    ++next_row_;
    return true;
  }

 private:
  struct Column {
    size_t field;
    Array text;  // of the current batch
  };

  bool read_batch() {
    const std::shared_ptr<arrow::RecordBatch> batch = checked(batches_->Next());
    if (!batch) return false;
    for (int index = 0; index < batch->num_columns(); ++index) {
      columns_[index].text = text_of(batch->column(index));
    }
    rows_ = batch->num_rows();
    next_row_ = 0;
    return true;
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::vector<Column> columns_;
  int64_t rows_ = 0;
  int64_t next_row_ = 0;
};

}  // namespace

ParquetTable* hastu_open_parquet_1(const char* path) {
  return new ArrowTable(path);
}

}  // namespace hastu::data
