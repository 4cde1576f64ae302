// Reads the rows of one file after another into one list of events.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/log/event_list.h"
#include "data/log/feature_values.h"
#include "data/log/layout.h"
#include "data/log/time_column.h"

namespace hastu::data {

// The rows that lack a value. Each counts for the first that it lacks of user, item, time and
// label.
struct MissingValues {
  std::array<int64_t, 4> by_role{};
  std::string first;        // "clicks.csv:3: the user ID is missing"
  std::string placeholder;  // the first that stood for an ID, such as NULL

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
  int64_t totals_skipped = 0;
  std::vector<FileReport> files;  // those with rows below the header
  std::vector<std::string> empty_files;
};

class EventReader {
 public:
  EventReader(const ReadOptions& options, ColumnRequest request, Questions& questions);

  // Throws an InputError at a malformed row, or if the file does not go with the first. Its
  // message has the questions so far too.
  void read(const std::filesystem::path& path);
  Reading finish() && { return std::move(reading_); }

 private:
  void read_table(const std::filesystem::path& path);
  void check_matches_first(const FileReport& file) const;
  void handle_totals(Batch& last, std::string_view label);

  void add_batch(Batch rows, const Layout& layout);
  // These say whether the row is an event.
  bool has_id(const Batch& rows, size_t row, size_t column, Role role);
  std::optional<int64_t> read_time(Batch& rows, size_t row, const Layout& layout);
  bool read_features(Batch& rows, size_t row, const Layout& layout,
                     const std::vector<size_t>& columns);
  void count_missing(Role role, const Batch& rows, size_t row);

  const ReadOptions& options_;
  ColumnRequest request_;
  Questions& questions_;
  bool keeps_placeholders_;
  Reading reading_;
  std::vector<std::string_view> fields_;  // a row's features, as text
};

}  // namespace hastu::data
