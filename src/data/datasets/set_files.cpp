#include "data/datasets/set_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/unpacker.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;

using Paths = std::vector<fs::path>;

// Those of a folder, or the members of an archive; none for anything else.
Paths entries_of(const fs::path& place) {
  std::error_code ignored;
  if (fs::is_directory(place, ignored)) return sorted_entries(place);
  Paths members;
  if (!fs::is_regular_file(place, ignored)) return members;
  Unpacker unpacker(place);
  while (const std::optional<std::string> member = unpacker.next_member()) {
    if (!unpacker.is_archive()) break;
    members.push_back(place / fs::path(*member).relative_path().lexically_normal());
  }
  return members;
}

// It may be compressed.
std::optional<fs::path> pick(const Paths& entries, const std::string& name) {
  const auto found = std::ranges::find(entries, name, base_name);
  return found == entries.end() ? std::nullopt : std::optional(*found);
}

// NVIDIA trains on its processed file, so where there is one it is the data set.
std::optional<LogPaths> files_in(const fs::path& place, const NamedSet& set) {
  const Paths entries = entries_of(place);
  if (const auto processed = pick(entries, "processed_seqs.csv")) return {{.files = {*processed}}};

  LogPaths found{.user_file = pick(entries, set.user_file), .needs_users_in_all = true};
  std::vector<std::string> absent;
  for (const std::string& name : set.log_files) {
    if (const std::optional<fs::path> file = pick(entries, name)) {
      found.files.push_back(*file);
    } else {
      absent.push_back(name);
    }
  }
  if (found.files.empty()) return std::nullopt;
  if (absent.empty()) return found;
  throw InputError(fmt::format("{} has only part of {}: it lacks {}. To read less, name the files",
                               place.string(), set.name, list_of(absent)));
}

// Where the publisher's archive, `hastu data fetch` and NVIDIA's preprocessor leave the set.
Paths places_under(const fs::path& folder, const NamedSet& set) {
  const fs::path own = folder / set.folder;
  Paths places{own, own / "data", own.string() + ".zip", own.string() + ".tar.gz"};
  if (set.name.starts_with("ml-"))
    places.push_back(folder / ("movielens" + set.name.substr(3) + ".zip"));
  return places;
}

std::optional<LogPaths> find_published(const fs::path& path, const NamedSet& set) {
  Paths places = places_under(path, set);
  places.insert(places.end(), {path, path / "data"});
  for (const fs::path& place : places) {
    if (auto found = files_in(place, set)) return found;
  }
  // The path may be the folder of another edition, whose columns are the same.
  for (const NamedSet& other : named_sets()) {
    if (other.kind != set.kind || &other == &set || !fs::is_directory(path)) continue;
    for (const fs::path& place : {path, path / "data"}) {
      if (auto found = files_in(place, other)) return found;
    }
  }
  return std::nullopt;
}

bool is_named_like_a_set(const fs::path& entry) {
  const std::string name = base_name(entry);
  const bool is_packed = name.ends_with(".zip") || name.ends_with(".tar");
  return (is_packed || fs::is_directory(entry)) &&
         (name.starts_with("ml-") || name.starts_with("movielens") || name.starts_with("kuairand"));
}

// Whether `path` is meant to hold published sets, and not to be a log itself.
bool is_store_of_sets(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) {
    const Paths entries = sorted_entries(path);
    return std::ranges::all_of(entries, is_packaging) ||
           std::ranges::any_of(entries, is_named_like_a_set);
  }
  return error == std::errc::no_such_file_or_directory && !path.has_extension();
}

}  // namespace

LogPaths find_set_files(std::span<const fs::path> paths, const NamedSet& set) {
  if (paths.size() == 1) {
    if (std::optional<LogPaths> found = find_published(paths[0], set)) return std::move(*found);
    if (is_store_of_sets(paths[0])) {
      throw InputError(
          "the data set {0} is not in {1}; get it with `hastu data fetch {0} --out {1}`, or give a "
          "log with {2}",
          set.name, paths[0].string(), option("data"));
    }
  }
  LogPaths found = find_log_files(paths);
  const fs::path& first = found.files.front();
  if (std::ranges::count(set.log_files, base_name(first)) > 0) {
    found.user_file =
        pick(entries_of(first.has_parent_path() ? first.parent_path() : "."), set.user_file);
  }
  return found;
}

}  // namespace hastu::data
