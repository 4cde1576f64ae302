// Reading small files, writing files that are never seen half written, and locking a folder.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace hastu {

// Owns a POSIX file descriptor, which may be -1.
class FileDescriptor {
 public:
  explicit FileDescriptor(int value) : value_(value) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  int get() const { return value_; }

 private:
  int value_;
};

// Throws InputError if the file cannot be read or is longer than `max_bytes`.
std::string read_text(const std::filesystem::path& path, size_t max_bytes);

// Writes `pieces` end to end. Whenever the process or the machine stops, `path` holds either its
// old contents or all of the new ones. A device or a pipe, which cannot be replaced, is written to.
void write_atomically(const std::filesystem::path& path,
                      std::span<const std::span<const std::byte>> pieces);
void write_atomically(const std::filesystem::path& path, std::string_view text);

// Throws InputError unless write_atomically() could write `path`, which it leaves as it is.
void check_writable(const std::filesystem::path& path);

// Removes the temporary files left by processes that were killed while writing `path`.
void remove_unfinished_writes(const std::filesystem::path& path);

// Keeps other FolderLocks off a folder. The kernel lets go when the process ends, however it ends.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);

  bool held() const { return held_; }  // false if another lock was there first

 private:
  FileDescriptor folder_;
  bool held_;
};

}  // namespace hastu
