// Reading small files, writing files that are never seen half written, and locking a folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include "core/readers.h"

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

// A file that takes its name only once it is whole: whenever the process or the machine stops, the
// name has either its old contents or all of the new ones. A file that it replaces passes on its
// mode, and a new one has no more than `readers`. A device or a pipe is written to in place.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path, const Readers& readers = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // without commit(), it leaves nothing

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path path_, target_, temporary_;  // the last is empty for a write in place
  std::optional<FileDescriptor> file_;
  int64_t size_ = 0;
  int64_t flushed_ = 0;
};

// An AtomicFile of `pieces`, end to end.
void write_atomically(const std::filesystem::path& path,
                      std::span<const std::span<const std::byte>> pieces);
void write_atomically(const std::filesystem::path& path, std::string_view text,
                      const Readers& readers = {});

// Gives a file a second name, atomically; or copies it where the file system has no hard links. It
// loses the permissions that a file which had that name lacked.
void link_atomically(const std::filesystem::path& file, const std::filesystem::path& name);

// The new name outlives a crash of the machine.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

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
