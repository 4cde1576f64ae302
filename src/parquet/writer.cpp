// The Parquet plug-in's writer: rows go into Arrow's builders, and from those into row groups.
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/interfaces.h>
#include <arrow/table.h>
#include <arrow/table_builder.h>
#include <parquet/arrow/writer.h>

#include <array>

#include "data/columns/table_writer.h"
#include "parquet/status.h"

namespace hastu::data {
namespace {

constexpr size_t kRowGroupBytes = 64 << 20;

// NOLINTBEGIN(*-identifier-naming): these are Arrow's names
class SinkStream : public arrow::io::OutputStream {
 public:
  explicit SinkStream(TableWriter::Sink sink) : sink_(std::move(sink)) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override try {
    sink_({static_cast<const std::byte*>(data), static_cast<size_t>(bytes)});
    written_ += bytes;
    return arrow::Status::OK();
  } catch (const std::exception& error) {
    return arrow::Status::IOError(error.what());
  }
  arrow::Result<int64_t> Tell() const override { return written_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  TableWriter::Sink sink_;
  int64_t written_ = 0;
};
// NOLINTEND(*-identifier-naming)

std::shared_ptr<arrow::DataType> arrow_type(Field::Type type) {
  const std::array types{arrow::utf8(),
                         arrow::int64(),
                         arrow::float32(),
                         arrow::float64(),
                         arrow::list(arrow::utf8()),
                         arrow::list(arrow::float32())};
  return types[static_cast<size_t>(type)];
}

class ParquetWriter : public TableWriter {
 public:
  ParquetWriter(const std::vector<Field>& fields, const Sink& sink) {
    arrow::FieldVector columns;
    for (const Field& field : fields) {
      columns.push_back(arrow::field(field.name, arrow_type(field.type)));
    }
    const auto schema = arrow::schema(columns);
    rows_ = checked(arrow::RecordBatchBuilder::Make(schema, arrow::default_memory_pool()));
    file_ = checked(parquet::arrow::FileWriter::Open(
        *schema, arrow::default_memory_pool(), std::make_shared<SinkStream>(sink),
        parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build()));
  }

  void add(std::span<const Value> row) override {
    for (int index = 0; index < std::ssize(row); ++index) {
      check(append(row[index], *rows_->GetField(index)));
    }
    if (bytes_ >= kRowGroupBytes) write_row_group();
  }

  void finish() override {
    write_row_group();
    check(file_->Close());
  }

 private:
  arrow::Status append(const Value& value, arrow::ArrayBuilder& column) {
    bytes_ += sizeof(double) + (value.is(Value::Type::kText) ? value.text().size() : 0);
    if (value.is(Value::Type::kNull)) return column.AppendNull();
    if (value.is(Value::Type::kText)) {
      return static_cast<arrow::StringBuilder&>(column).Append(value.text());
    }
    if (value.is(Value::Type::kInteger)) {
      return static_cast<arrow::Int64Builder&>(column).Append(value.integer());
    }
    if (value.is(Value::Type::kReal)) {
      return column.type()->id() == arrow::Type::FLOAT
                 ? static_cast<arrow::FloatBuilder&>(column).Append(
                       static_cast<float>(value.real()))
                 : static_cast<arrow::DoubleBuilder&>(column).Append(value.real());
    }
    auto& list = static_cast<arrow::ListBuilder&>(column);
    arrow::Status status = list.Append();
    for (const Value& item : value.items()) status &= append(item, *list.value_builder());
    return status;
  }

  void write_row_group() {
    check(file_->WriteTable(*checked(arrow::Table::FromRecordBatches({checked(rows_->Flush())}))));
    bytes_ = 0;
  }

  std::unique_ptr<arrow::RecordBatchBuilder> rows_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  size_t bytes_ = 0;
};

}  // namespace
}  // namespace hastu::data

hastu::data::TableWriter* hastu_write_parquet_1(const std::vector<hastu::data::Field>& fields,
                                                const hastu::data::TableWriter::Sink& sink) {
  return new hastu::data::ParquetWriter(fields, sink);
}
