#include "data/columns/log_paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "data/columns/scanner.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;

// What GroupLens and RecBole put beside the events.
bool describes_items(const std::string& path) {
  const std::string name = base_name(path);
  return name == "movies.dat" || name == "movies.csv" || name.ends_with(".item");
}

// Sorts part-9 before part-10.
std::string sort_key(const fs::path& path) {
  constexpr size_t kNumberWidth = 24;
  const std::string name = path.filename().string();
  std::string key;
  for (Scanner scanner{name}; !scanner.rest.empty();) {
    if (const std::string_view digits = scanner.take_digit_run(); !digits.empty()) {
      key += fmt::format("{:0>{}}", digits, kNumberWidth);
    } else {
      key += scanner.rest.front();
      scanner.rest.remove_prefix(1);
    }
  }
  return key + '\0' + name;
}

class Finder {
 public:
  void add(const fs::path& path) {
    // This also ends a loop of links.
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (const auto [first, is_new] = seen_.emplace(error ? path : real, path); !is_new) {
      throw InputError(fmt::format("{} would be read twice: it is also given as {}", path.string(),
                                   first->second.string()));
    }
    if (fs::is_directory(path, error)) return add_folder(path);
    found.files.push_back(path);
  }

  LogPaths found;

 private:
  void add_folder(const fs::path& folder) {
    const std::vector<fs::path> entries = sorted_entries(folder);
    const bool is_data_set = std::ranges::count_if(entries, has_log_name) == 1 &&
                             std::ranges::any_of(entries, describes_items);
    for (const fs::path& entry : entries) {
      std::error_code ignored;
      const bool is_marker = base_name(entry).starts_with('_');  // such as Spark's _SUCCESS
      if (is_marker || is_packaging(entry) || fs::is_other(entry, ignored) ||
          (is_data_set && !has_log_name(entry))) {
        found.left_out.push_back(entry.filename());
      } else {
        add(entry);
      }
    }
  }

  std::map<fs::path, fs::path> seen_;  // from the real path to the given one
};

}  // namespace

std::string base_name(const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  for (const std::string_view ending : {".gz", ".xz", ".bz2", ".zst"}) {
    if (name.size() > ending.size() && name.ends_with(ending))
      name.resize(name.size() - ending.size());
  }
  return name;
}

bool is_packaging(const std::string& path) {
  const std::string name = base_name(path);
  return name.starts_with('.') || name.starts_with("readme") || name.starts_with("license") ||
         name.starts_with("licence") || name.starts_with("~$");  // Excel's lock
}

bool has_log_name(const std::string& path) {
  const std::string name = base_name(path);
  return name == "ratings.dat" || name == "ratings.csv" || name == "u.data" ||
         name.ends_with(".inter");
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::map<std::string, fs::path> sorted;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    sorted.emplace(sort_key(entry->path()), entry->path());
  }
  if (error) throw InputError(fmt::format("cannot list {}: {}", folder.string(), error.message()));
  std::vector<fs::path> entries;
  entries.reserve(sorted.size());
  for (const auto& [key, path] : sorted) entries.push_back(path);
  return entries;
}

LogPaths find_log_files(std::span<const fs::path> paths) {
  if (paths.empty()) throw InputError("no log is given");
  Finder finder;
  for (const fs::path& path : paths) {
    const size_t before = finder.found.files.size();
    finder.add(path);
    if (finder.found.files.size() == before) {
      throw InputError(fmt::format("the folder {} holds no log", path.string()));
    }
  }
  return std::move(finder.found);
}

}  // namespace hastu::data
