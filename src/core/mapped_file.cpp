#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.h"
#include "core/files.h"

namespace hastu {
namespace {

constexpr int kPopulateForReading = 22;  // MADV_POPULATE_READ, which older headers lack

[[noreturn]] void refuse_mapping(int code) {
  throw InputError(std::generic_category().message(code));
}

// For the whole pages that `part` touches.
int advise(std::byte* start, std::span<const std::byte> part, int advice) {
  if (part.empty()) return 0;
  const ptrdiff_t offset = part.data() - start;
  const ptrdiff_t slack = offset % ::sysconf(_SC_PAGESIZE);
  return ::madvise(start + offset - slack, part.size() + slack, advice);
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) refuse_mapping(errno);
  if (!S_ISREG(status.st_mode)) refuse_mapping(S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP);
  size_ = status.st_size;
  if (size_ == 0) return;
  void* start =
      ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) refuse_mapping(errno);
  start_.reset(static_cast<std::byte*>(start),
               [size = size_](std::byte* mapped) { ::munmap(mapped, size); });
}

// Any other failure means that the kernel does not take this advice.
void MappedFile::load(std::span<const std::byte> part) const {
  if (advise(start_.get(), part, kPopulateForReading) != 0 && errno == EFAULT) {
    throw InputError("it was cut short, or its disk failed, while it was being read");
  }
}

void MappedFile::release(std::span<const std::byte> part) const {
  advise(start_.get(), part, MADV_DONTNEED);
}

}  // namespace hastu
