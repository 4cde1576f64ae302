// What has happened to users since the run's log: events added, and users erased.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_map>

#include "hastu/engine.h"
#include "infer/histories.h"
#include "serve/journal.h"

namespace hastu::serve {

using infer::UserChanges;

// For one thread, but for sync().
class Users {
 public:
  // With a `state_folder`, each change is written there before it is made, and read back here.
  Users(const std::filesystem::path& state_folder, size_t max_bytes);

  // `events` have times. If these throw, nothing has changed.
  void add(const std::string& user, const History& events);
  void erase(const std::string& user, bool is_in_log);

  const UserChanges* find(const std::string& user) const;  // null if there are none
  size_t bytes() const { return bytes_; }

  // Rewrites the journal if erased events make up much of it.
  void compact_if_wasteful();
  void sync() const;

 private:
  void replay(std::string_view line);
  void apply_add(const std::string& user, const History& events);
  void apply_erase(const std::string& user, bool hides_log);
  void compact();

  size_t max_bytes_;
  std::unordered_map<std::string, UserChanges> changes_;
  size_t bytes_ = 0;
  size_t dead_bytes_ = 0;  // of what is in the journal and no longer here
  std::unique_ptr<Journal> journal_;
};

}  // namespace hastu::serve
