#include "data/datasets/fetch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "core/error.h"
#include "core/files.h"
#include "data/columns/unpacker.h"
#include "data/datasets/checksum.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;

// Hidden, so that the log readers pass over it.
fs::path partial(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}.partial", path.filename().string());
}

// So that a name never outlasts its contents if the machine stops.
void sync_file(const fs::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (::fsync(file.get()) != 0) throw Error("cannot write " + path.string());
}

void check_has_files(const fs::path& folder, const Publication& set, const std::string& problem) {
  for (const std::string& file : set.files) {
    if (!fs::is_regular_file(folder / file)) throw InputError(fmt::format("{} {}", problem, file));
  }
}

std::string found_checksum(const fs::path& file, const Publication& set) {
  return set.checksum.empty() ? "" : checksum_of(file, set.checksum);
}

void download_archive(const Publication& set, const FetchOptions& options) {
  const std::string& site = options.mirror.empty() ? set.site : options.mirror;
  const std::string url = site + (site.ends_with('/') ? "" : "/") + set.archive;
  const fs::path archive = options.out / set.archive;
  const fs::path file = partial(archive);
  // An earlier download may have stopped after its last byte. Without a sum, nothing would show
  // that its start is of another edition.
  if (set.checksum.empty()) fs::remove(file);
  if (fs::exists(file) && checksum_of(file, set.checksum) == set.checksum) {
    sync_file(file);
    return fs::rename(file, archive);
  }
  options.say("downloading " + url);
  try {
    download(url, file, options.progress);
  } catch (const Error& error) {
    const bool has_start = fs::exists(file) && !fs::is_empty(file);
    if (!has_start) fs::remove(file);
    throw Error(fmt::format(
        "cannot download {}: {}. {}, or put {} into {} and run it again", url, error.what(),
        has_start ? "Run the command again to go on" : "Try the command with a --mirror",
        set.archive, options.out.string()));
  }
  if (const std::string found = found_checksum(file, set); found != set.checksum) {
    fs::remove(file);
    throw Error(
        fmt::format("{} has the checksum {}, not {}: it is damaged or was changed, and is not kept",
                    url, found, set.checksum));
  }
  sync_file(file);
  fs::rename(file, archive);
}

void write_member(Unpacker& unpacker, const fs::path& path) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  std::vector<char> block(1 << 18);
  while (const size_t count = file ? unpacker.read(block) : 0) {
    file.write(block.data(), static_cast<std::streamsize>(count));
  }
  file.close();
  if (!file) throw Error(fmt::format("cannot write {}; is the disk full?", path.string()));
  sync_file(path);
}

// Only regular files under the set's own folder come out.
void unpack(const fs::path& archive, const Publication& set, const fs::path& folder) {
  const fs::path staging = partial(folder);
  fs::remove_all(staging);
  try {
    Unpacker unpacker(archive);
    while (const std::optional<std::string> member = unpacker.next_member()) {
      const fs::path inside = fs::path(*member).lexically_normal().lexically_relative(set.folder);
      if (!inside.empty() && *inside.begin() != "..") write_member(unpacker, staging / inside);
    }
    check_has_files(staging, set, archive.string() + " lacks");
    fs::rename(staging, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staging, ignored);
    throw;
  }
}

}  // namespace

void fetch(const Publication& set, const FetchOptions& options) {
  const std::string& mirror = options.mirror;
  if (!mirror.empty() && !mirror.starts_with("http://") && !mirror.starts_with("https://")) {
    throw InputError(fmt::format("--mirror {} does not start with http:// or https://", mirror));
  }
  const fs::path archive = options.out / set.archive;
  const fs::path folder = options.out / set.folder;
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_empty(folder)) {
    check_has_files(folder, set,
                    fmt::format("{} is in the way; move it, or choose another --out. It lacks",
                                folder.string()));
    return options.say(folder.string() + " is there already, and is left as it is");
  }

  fs::create_directories(options.out, error);
  if (error)
    throw InputError(fmt::format("cannot make {}: {}", options.out.string(), error.message()));
  const FolderLock lock(options.out);
  if (!lock.held()) throw Error("another hastu is writing to " + options.out.string());

  if (!fs::exists(archive)) {
    download_archive(set, options);
  } else if (const std::string found = found_checksum(archive, set); found != set.checksum) {
    throw InputError(fmt::format("{} has the checksum {}, not {}; remove it to download it again",
                                 archive.string(), found, set.checksum));
  }
  options.say(fmt::format("{} {}; unpacking it into {}",
                          set.checksum.empty() ? "there is no sum to verify" : "verified",
                          archive.string(), folder.string()));
  unpack(archive, set, folder);
}

}  // namespace hastu::data
