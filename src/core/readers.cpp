#include "core/readers.h"

#include <sys/stat.h>

namespace hastu {
namespace {

namespace fs = std::filesystem;

// Who has a permission on `path`. It is given as the bit for others, such as S_IROTH.
Readers permitted(const fs::path& path, mode_t permission) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return Readers::only_owner();
  if ((status.st_mode & permission) != 0) return {};
  if ((status.st_mode & permission << 3) == 0) return Readers::only_owner();
  return {.everyone = false, .group = status.st_gid};
}

Readers readers_of_file(const fs::path& file) {
  std::error_code nameless;  // as a pipe is
  fs::path path = fs::canonical(file, nameless);
  Readers readers = permitted(path, S_IROTH);
  while (path.has_relative_path()) {
    path = path.parent_path();
    readers = readers & permitted(path, S_IXOTH);
  }
  return readers;
}

}  // namespace

Readers Readers::of(std::span<const fs::path> sources) {
  Readers readers;
  for (fs::path source : sources) {
    std::error_code error;
    while (!fs::exists(source, error) && source.has_relative_path()) source = source.parent_path();
    readers = readers & readers_of_file(source);
    if (!fs::is_directory(source, error)) continue;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(source, fs::directory_options::skip_permission_denied)) {
      readers = readers & readers_of_file(entry.path());
    }
  }
  return readers;
}

Readers Readers::operator&(const Readers& other) const {
  if (everyone) return other;
  return other.everyone || group == other.group ? *this : only_owner();
}

mode_t Readers::mode_for(gid_t file_group) const {
  if (everyone) return ACCESSPERMS;
  return group == file_group ? S_IRWXU | S_IRWXG : S_IRWXU;
}

}  // namespace hastu
