// Reads the rows of one file after another into one list of events.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/columns/log_file.h"
#include "data/log/event_list.h"
#include "data/log/feature_values.h"
#include "data/log/layout.h"
#include "data/log/time_column.h"

namespace hastu::data {

// The rows that lack a value. Each counts for the first that it lacks of user, item, time and
// label.
struct MissingValues {
  std::array<int64_t, 4> by_role{};
  std::string first;  // "clicks.csv:3: the user ID is missing"

  int64_t rows() const { return by_role[0] + by_role[1] + by_role[2] + by_role[3]; }
};

// How one file turned out.
struct FileReport {
  std::string name;
  std::string member;  // if it is in an archive
  std::string format;  // "comma-separated with a header", or "Parquet"
  Layout layout;
  int64_t title_rows = 0;
  int64_t multiline_rows = 0;
};

struct Reading {
  EventList events;
  TimeColumn times;  // the files share it, so their times have one form
  FeatureValues features;
  MissingValues missing;
  std::vector<FileReport> files;  // those with rows below the header
  std::vector<std::string> empty_files;
};

class EventReader {
 public:
  EventReader(const ReadOptions& options, ColumnRequest request);

  // Throws an InputError at a malformed row, or if the file does not go with the first.
  void read(const std::filesystem::path& path);
  Reading finish() && { return std::move(reading_); }

 private:
  void read_text(const std::filesystem::path& path);
  void read_sequences(LogFile& file, const Sample& sample);
  void read_parquet(const std::filesystem::path& path);
  void check_matches_first(const FileReport& file) const;

  // Rows is RowReader, SequenceRows or ParquetRows. add_rows() returns whether there were any.
  template <class Rows>
  bool add_rows(Rows& rows, const FileReport& file);
  template <class Rows>
  void add_row(const Rows& rows, Row row, const Layout& layout);
  template <class Rows>
  bool read_features(const Rows& rows, Row row, const FeatureColumns& columns);
  template <class Rows>
  void count_missing(Role role, const Rows& rows);

  ColumnRequest request_;
  bool skips_placeholders_;
  Reading reading_;
};

}  // namespace hastu::data
