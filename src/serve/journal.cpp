#include "serve/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/error.h"

namespace hastu::serve {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeader = "hastu-journal 1\n";

[[noreturn]] void fail(const char* verb, const fs::path& path, int code) {
  throw Error(
      fmt::format("cannot {} {}: {}", verb, path.string(), std::generic_category().message(code)));
}

const fs::path& created(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError(
        fmt::format("cannot use '{}' as the state folder: {}", folder.string(), error.message()));
  }
  return folder;
}

}  // namespace

Journal::Journal(const fs::path& folder, const std::function<void(std::string_view)>& replay)
    : path_(folder / "journal"), lock_(created(folder)) {
  if (!lock_.held()) {
    throw InputError(
        fmt::format("another hastu is using {}; choose another state folder", folder.string()));
  }
  remove_unfinished_writes(path_);
  if (!fs::exists(path_)) write_atomically(path_, kHeader, Readers::only_owner());

  std::ifstream stored(path_, std::ios::binary);
  if (!stored) fail("read", path_, errno);
  std::string line;
  if (!std::getline(stored, line) || stored.eof() || line + '\n' != kHeader) {
    throw InputError(fmt::format("{} does not start with '{}': it is of another format or version",
                                 path_.string(), kHeader.substr(0, kHeader.size() - 1)));
  }
  size_ = std::ssize(kHeader);
  for (int64_t number = 2; std::getline(stored, line) && !stored.eof(); ++number) {
    try {
      replay(line);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path_.string(), number, error.what()));
    }
    size_ += std::ssize(line) + 1;
  }
  if (stored.bad()) fail("read", path_, errno);
  fs::resize_file(path_, size_);
  open();
}

// What a failed write leaves has no newline. So it is overwritten, or dropped at the next start.
void Journal::append(std::string_view line) {
  if (!file_) open();
  const std::string text = std::string(line) + '\n';
  for (int64_t done = 0; done < std::ssize(text);) {
    const ssize_t written =
        ::pwrite(file_->get(), text.data() + done, text.size() - done, size_ + done);
    if (written < 0 && errno != EINTR) fail("write", path_, errno);
    if (written > 0) done += written;
  }
  size_ += std::ssize(text);
}

void Journal::rewrite(const std::string& lines) {
  write_atomically(path_,
                   std::array{std::as_bytes(std::span(kHeader)), std::as_bytes(std::span(lines))});
  size_ = std::ssize(kHeader) + std::ssize(lines);
  file_.reset();
}

// Through a descriptor of its own, so that it neither waits for a writer nor holds one up.
void Journal::sync() const {
  const FileDescriptor file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.get() < 0 || ::fdatasync(file.get()) != 0) fail("sync", path_, errno);
}

void Journal::open() {
  const int descriptor = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) fail("write", path_, errno);
  file_.emplace(descriptor);
}

}  // namespace hastu::serve
