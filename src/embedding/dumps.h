// A table's own files: a full dump, and deltas that each hold what changed since the file before.
//
// Each is a safetensors file of a snapshot. Its `id` is a hash of its tensors and of its `parent`,
// the id of the file before, so a chain can only be read whole, in order and undamaged.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "embedding/table.h"

namespace hastu::embedding {

// Keep one for a table: it uses up the table's record of changes. A call that throws changes
// neither the table nor the chain.
class DumpChain {
 public:
  void write_full(Table& table, const std::filesystem::path& path);
  // Follows the last file that was written or loaded.
  void write_delta(Table& table, const std::filesystem::path& path);
  // A full dump, and then its deltas in order. Throws an InputError that names the file at fault.
  void load(Table& table, const std::vector<std::filesystem::path>& paths);

 private:
  std::vector<std::filesystem::path> paths_;
  std::string last_id_;
  std::vector<int64_t> keys_, counter_keys_;  // at the last file, to tell which have gone
};

}  // namespace hastu::embedding
