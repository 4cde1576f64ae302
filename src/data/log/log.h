// Reads an interaction log from files, in any of the forms that docs/data.md lists.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "data/log/interactions.h"
#include "data/log/read_options.h"
#include "data/log/statistics.h"

namespace hastu::data {

inline constexpr size_t kLongestId = 8192;  // bytes of a user or an item, here and in a request

struct Log {
  Interactions interactions;
  Statistics statistics;
  // For the user. The first line is what the reader chose, as in
  // "comma-separated with a header; user=userId, item=movieId, time=timestamp (Unix seconds)".
  // Each further line, indented, counts something that was left out or looks wrong.
  std::string description;
  std::string user_column, item_column;  // of the first file: names, or numbers from 1
  int64_t tied_events = 0;               // at exactly the time of the same user's previous event
  int64_t skipped_rows = 0;              // by Missing::kSkip
  int64_t filtered_events = 0;           // by the minimum counts
  std::vector<int64_t> varying_users;    // for each context: those whose events disagree on it
};

// Reads files, and the files under folders, as if their rows were those of one file. A path may go
// on into an archive: "ml-1m.zip/ratings.dat". Throws an InputError that names the file, and the
// line if there is one; where the log could be read in several ways, it asks all that is open.
Log read_logs(std::span<const std::filesystem::path> paths, const ReadOptions& options = {});

inline Log read_log(const std::filesystem::path& path, const ReadOptions& options = {}) {
  return read_logs({&path, 1}, options);
}

// For messages: "a.csv", or "a.csv and 2 more".
std::string name_of_log(std::span<const std::filesystem::path> paths);

}  // namespace hastu::data
