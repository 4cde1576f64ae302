// Who may read a file that holds other people's data.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <span>

namespace hastu {

// Besides the owner.
struct Readers {
  bool everyone = true;
  std::optional<gid_t> group;  // if not everyone

  static Readers only_owner() { return {.everyone = false}; }

  // Those who can read all of these files, and all files under these folders: by their modes, and
  // by those of the folders on the way. A path may go on into an archive.
  static Readers of(std::span<const std::filesystem::path> sources);

  Readers operator&(const Readers& other) const;

  // The permissions that a file of this group may have.
  mode_t mode_for(gid_t file_group) const;
};

}  // namespace hastu
