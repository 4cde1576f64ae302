#include "core/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/error.h"

namespace hastu {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // less the umask

// "cannot write a/b: No space left on device".
std::string failure(std::string_view verb, const fs::path& path, int code = errno) {
  return fmt::format("cannot {} {}: {}", verb, path.string(),
                     std::generic_category().message(code));
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// The writer's process ID follows it.
std::string temporary_prefix(const fs::path& path) {
  return fmt::format(".{}.partial-", path.filename().string());
}

void write_pieces(const FileDescriptor& file, const fs::path& name,
                  std::span<const std::span<const std::byte>> pieces) {
  if (file.get() < 0) throw InputError(failure("write", name));
  for (std::span<const std::byte> rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file.get(), rest.data(), rest.size());
      if (written < 0 && errno != EINTR) throw Error(failure("write", name));
      if (written > 0) rest = rest.subspan(written);
    }
  }
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (value_ >= 0) ::close(value_);
}

std::string read_text(const fs::path& path, size_t max_bytes) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw InputError(failure("read", path));
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) throw InputError(failure("read", path));
    if (count > 0) text.append(block.data(), count);
    if (text.size() > max_bytes) {
      throw InputError(
          fmt::format("{} is longer than the limit of {} bytes", path.string(), max_bytes));
    }
  }
  return text;
}

void write_atomically(const fs::path& path, std::span<const std::span<const std::byte>> pieces) {
  std::error_code ignored;
  const bool exists = fs::exists(path, ignored);
  if (exists && !fs::is_regular_file(path, ignored)) {
    return write_pieces(FileDescriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC)), path, pieces);
  }

  const fs::path target = exists ? fs::canonical(path) : path;  // a link stays a link
  const fs::path temporary =
      folder_of(target) / (temporary_prefix(target) + std::to_string(::getpid()));
  try {
    const FileDescriptor file(
        ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kNewFileMode));
    write_pieces(file, path, pieces);
    if (::fsync(file.get()) != 0 || ::rename(temporary.c_str(), target.c_str()) != 0) {
      throw Error(failure("write", path));
    }
  } catch (...) {
    fs::remove(temporary, ignored);
    throw;
  }
  // Makes the new name durable. Some file systems cannot sync a folder; the file is whole anyway.
  const FileDescriptor folder(::open(folder_of(target).c_str(), O_RDONLY | O_CLOEXEC));
  ::fsync(folder.get());
}

void write_atomically(const fs::path& path, std::string_view text) {
  write_atomically(path, std::array{std::as_bytes(std::span(text))});
}

void check_writable(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) throw InputError(failure("write", path, error.value()));
  if (fs::is_directory(status)) throw InputError(failure("write", path, EISDIR));
  if (fs::is_other(status)) {  // a device or a pipe, which is written in place
    if (::access(path.c_str(), W_OK) != 0) throw InputError(failure("write", path));
    return;
  }
  const fs::path target = fs::exists(status) ? fs::canonical(path) : path;
  // As long a name as the longest process ID gives.
  std::string trial = target.parent_path() / (temporary_prefix(target) + "XXXXXXX");
  const FileDescriptor file(::mkstemp(trial.data()));
  if (file.get() < 0) throw InputError(failure("write", path));
  ::unlink(trial.c_str());
}

void remove_unfinished_writes(const fs::path& path) {
  const std::string prefix = temporary_prefix(path);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(path))) {
    if (entry.path().filename().string().starts_with(prefix)) fs::remove(entry.path());
  }
}

FolderLock::FolderLock(const fs::path& folder)
    : folder_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      held_(folder_.get() >= 0 && ::flock(folder_.get(), LOCK_EX | LOCK_NB) == 0) {
  if (!held_ && errno != EWOULDBLOCK) throw Error(failure("lock", folder));
}

}  // namespace hastu
