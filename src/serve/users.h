// What has happened to users since a run's log: events added, and users erased.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "infer/histories.h"
#include "state/erasures.h"

namespace hastu::serve {

using infer::UserChanges;

// The memory that a change counts for: near enough, with the containers' share and the model's.
size_t bytes_of(const state::Change& change);

class Users {
 public:
  // `log` must outlive it.
  Users(const data::Interactions& log, state::Erasures erasures);

  const UserChanges& add(const std::string& user, const History& events);
  // Returns the user's ID, which an erasure lacks, if they had changes.
  std::optional<std::string> erase(const state::Erasure& erasure);

  const UserChanges* find(const std::string& user);  // null if there are none
  const state::Erasures& erasures() const { return erasures_; }
  size_t bytes() const;

 private:
  UserChanges& start(const std::string& user);

  const data::Interactions& log_;
  state::Erasures erasures_;
  std::unordered_map<std::string, UserChanges> changes_;
  std::unordered_map<std::string, std::string> ids_;  // of the same users, by their keys
  size_t bytes_ = 0;
};

}  // namespace hastu::serve
