// A file as memory. Its pages are read when they are first touched.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace hastu {

// Writes to it stay in the process. The file must not be cut short meanwhile: replace it by
// renaming. Copies share the mapping.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);  // throws InputError with the reason

  std::span<std::byte> bytes() const { return {start_.get(), size_}; }

  // Reads a part in one go, which is faster than a fault for each page. Throws InputError if the
  // file no longer has it.
  void load(std::span<const std::byte> part) const;
  // Takes a part out of the process's resident memory. It can be read again.
  void release(std::span<const std::byte> part) const;

 private:
  std::shared_ptr<std::byte> start_;
  size_t size_ = 0;
};

}  // namespace hastu
