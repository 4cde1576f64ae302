// A file of lines that only grows, until it is rewritten whole. A line that append() has returned
// for outlives the process, however that ends, and after sync() the machine too.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/files.h"

namespace hastu::serve {

class Journal {
 public:
  // Creates the folder if need be, and passes each stored line to `replay`. A last line that was
  // cut short is removed. Throws an InputError, with the file and the line if `replay` does.
  Journal(const std::filesystem::path& folder, const std::function<void(std::string_view)>& replay);

  // If these throw, the file says what it said before.
  void append(std::string_view line);
  void rewrite(const std::string& lines);

  void sync() const;  // from any thread

 private:
  void open();

  std::filesystem::path path_;
  FolderLock lock_;
  std::optional<FileDescriptor> file_;
  int64_t size_ = 0;  // of the whole lines
};

}  // namespace hastu::serve
