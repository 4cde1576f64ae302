#include "core/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <sys/stat.h>
#include "core/error.h"
#include "core/mapped_file.h"

namespace hastu {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // less the umask
constexpr int64_t kBytesBetweenFlushes = 64 << 20;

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

fs::path temporary_for(const fs::path& path) {
  return folder_of(path) / (temporary_prefix(path) + std::to_string(::getpid()));
}

// Some file systems keep no modes or groups, and refuse to change them.
void give_permissions(int file, const struct stat* replaced, const Readers& readers) {
  struct stat own {};
  if (::fstat(file, &own) != 0) return;
  if (replaced == nullptr) {
    const mode_t allowed = readers.mode_for(own.st_gid) & (readers.everyone ? own.st_mode : 0640);
    ::fchmod(file, allowed & ACCESSPERMS);
    return;
  }
  const bool keeps_group =
      own.st_gid == replaced->st_gid || ::fchown(file, -1, replaced->st_gid) == 0;
  const bool may_lose_group = !keeps_group && (replaced->st_mode & S_IROTH) == 0;
  ::fchmod(file, replaced->st_mode & (may_lose_group ? S_IRWXU | S_IRWXO : ACCESSPERMS));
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

AtomicFile::AtomicFile(fs::path path, const Readers& readers) : path_(std::move(path)) {
  struct stat old {};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    file_.emplace(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    target_ = exists ? fs::canonical(path_) : path_;  // a link stays a link
    temporary_ = temporary_for(target_);
    ::unlink(temporary_.c_str());
    const mode_t mode = exists || !readers.everyone ? S_IRUSR | S_IWUSR : kNewFileMode;
    file_.emplace(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  }
  if (file_->get() < 0) throw InputError(failure("write", path_));
  if (!temporary_.empty()) give_permissions(file_->get(), exists ? &old : nullptr, readers);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_->get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw Error(failure("write", path_));
    if (written > 0) bytes = bytes.subspan(written);
  }
  // The disk works while the rest is being made, and commit() has less to wait for.
  if (size_ - flushed_ < kBytesBetweenFlushes) return;
  ::sync_file_range(file_->get(), flushed_, size_ - flushed_, SYNC_FILE_RANGE_WRITE);
  flushed_ = size_;
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (::fsync(file_->get()) != 0) throw Error(failure("write", path_));
  rename_durably(temporary_, target_);
  temporary_.clear();
}

void write_atomically(const fs::path& path, std::span<const std::span<const std::byte>> pieces) {
  AtomicFile file(path);
  for (const std::span<const std::byte> piece : pieces) file.write(piece);
  file.commit();
}

void write_atomically(const fs::path& path, std::string_view text, const Readers& readers) {
  AtomicFile file(path, readers);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

void link_atomically(const fs::path& file, const fs::path& name) {
  std::error_code error;
  if (fs::equivalent(file, name, error)) return;
  if (fs::exists(name)) {
    fs::permissions(file, fs::status(file).permissions() & fs::status(name).permissions(), error);
  }
  const fs::path temporary = temporary_for(name);
  fs::remove(temporary);
  fs::create_hard_link(fs::canonical(file), temporary, error);  // not to a symbolic link itself
  if (!error) return rename_durably(temporary, name);
  AtomicFile copy(name, Readers::of({&file, 1}));
  copy.write(MappedFile(file).bytes());
  copy.commit();
}

// Some file systems cannot sync a folder; what has the name is whole anyway.
void rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) throw Error(failure("write", to));
  const FileDescriptor folder(::open(folder_of(to).c_str(), O_RDONLY | O_CLOEXEC));
  ::fsync(folder.get());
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
