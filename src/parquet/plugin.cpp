// The Parquet plug-in: Apache Arrow reads the file, and exports it through its C interface.
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <future>
#include <numeric>

#include "data/columns/arrow_abi.h"
#include "parquet/status.h"

namespace {

using hastu::check, hastu::checked;

// Parquet stores a nested field as several columns.
void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

// It streams, so that memory does not grow with the size of a row group, and decodes one batch
// while the caller works on the last.
class FileBatches : public arrow::RecordBatchReader {
 public:
  FileBatches(const char* path, const int* fields, int field_count, int64_t batch_rows) {
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches;
    batches.set_batch_size(batch_rows);
    batches.set_pre_buffer(false);
    batches.set_use_threads(true);  // a column each
    parquet::arrow::FileReaderBuilder builder;
    check(builder.OpenFile(path, /*memory_map=*/false, pages));
    file_ = checked(builder.properties(batches)->Build());

    const std::vector<parquet::arrow::SchemaField>& all = file_->manifest().schema_fields;
    std::vector<int> leaves;
    for (int index = 0; index < (fields != nullptr ? field_count : std::ssize(all)); ++index) {
      add_leaves(all.at(fields != nullptr ? fields[index] : index), leaves);
    }
    std::vector<int> row_groups(file_->num_row_groups());
    std::iota(row_groups.begin(), row_groups.end(), 0);
    batches_ = checked(file_->GetRecordBatchReader(row_groups, leaves));
    schema_ = batches_->schema();
    start_next();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {  // NOLINT(*-naming)
    *batch = nullptr;
    if (!next_.valid()) return arrow::Status::OK();
    ARROW_ASSIGN_OR_RAISE(*batch, next_.get());
    if (!*batch) return arrow::Status::OK();
    start_next();
    // The C interface has no sizes of buffers, so its reader cannot check them.
    return (*batch)->Validate();
  }

 private:
  void start_next() {
    next_ = std::async(std::launch::async, [this] { return batches_->Next(); });
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Schema> schema_;
  // Last, because its destructor waits for the thread.
  std::future<arrow::Result<std::shared_ptr<arrow::RecordBatch>>> next_;
};

}  // namespace

void hastu_read_parquet_2(const char* path, const int* fields, int field_count, int64_t batch_rows,
                          ArrowArrayStream* stream) {
  check(arrow::ExportRecordBatchReader(
      std::make_shared<FileBatches>(path, fields, field_count, batch_rows), stream));
}
