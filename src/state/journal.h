// The state of version 0.1.0: a text file, with a line for each change.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "state/change.h"

namespace hastu::state {

struct Journal {
  std::string checksum;  // of the file
  std::vector<Entry> entries;
};

// A last line that was cut short is dropped. Throws an InputError that names any other bad line.
Journal read_journal(const std::filesystem::path& file);

}  // namespace hastu::state
