// The reader of each format. Each keeps its library to its own file.
#pragma once

#include <filesystem>
#include <memory>

#include "data/columns/log_file.h"
#include "data/columns/table.h"

namespace hastu::data {

// CSV and its kin.
std::unique_ptr<Table> open_text(std::unique_ptr<LogFile> file, const ReadOptions& options,
                                 const ColumnRequest& request, Questions& questions);

// JSON Lines, or an array of objects. A nested field is a column such as "events.item". The
// columns are the fields of the first records; or with `finds_all_fields` those of all, for which
// the whole text is held in memory.
std::unique_ptr<Table> open_json(std::unique_ptr<LogFile> file, bool finds_all_fields);

// The sheet of an xlsx workbook that the path names, or else the only one that could be a log.
std::unique_ptr<Table> open_sheet(LogFile& file, const ColumnRequest& request);

// A function of the Parquet plug-in, which lies beside the running program. Throws an InputError
// about `file_name` if the plug-in cannot be loaded.
void* parquet_entry(const char* entry, const std::string& file_name);
bool is_parquet(const std::filesystem::path& path);  // a whole one, told by its contents
std::unique_ptr<Table> open_parquet(const std::filesystem::path& path);

// Adds a column for each folder of `path` that is named as Hive and Spark do: "date=2024-01-31".
// `table` has a header.
std::unique_ptr<Table> with_partitions(std::unique_ptr<Table> table,
                                       const std::filesystem::path& path);

}  // namespace hastu::data
