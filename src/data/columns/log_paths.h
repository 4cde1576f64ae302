// Which files hold the events, of those in a folder or an archive.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hastu::data {

// These judge the last part of a path.
std::string base_name(const std::string& path);  // in lower case, and without a compressor's ending
bool is_packaging(const std::string& path);      // a README, a licence or a hidden file
bool has_log_name(const std::string& path);      // as GroupLens and RecBole name the file of events

struct LogPaths {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> left_out;  // of what the folders hold

  // Of a named data set.
  std::optional<std::filesystem::path> user_file;
  bool needs_users_in_all = false;  // a user that one of the files lacks is left out
};

std::vector<std::filesystem::path> sorted_entries(const std::filesystem::path& folder);

// `paths` in their order, with each folder replaced by the files under it, in order of name.
// Throws an InputError if a folder has none, or if a file would be read twice.
LogPaths find_log_files(std::span<const std::filesystem::path> paths);

}  // namespace hastu::data
