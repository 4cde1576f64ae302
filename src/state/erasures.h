// Erased users, and logs without their events.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/log/interactions.h"
#include "state/change.h"

namespace hastu::state {

class Erasures {
 public:
  void add(const Erasure& erasure);
  void add(const Erasures& others);

  bool empty() const { return until_.empty(); }
  size_t size() const { return until_.size(); }
  std::optional<int64_t> until(std::string_view user) const;  // nothing if they were not erased

  // How many of a user's first events are erased: in a log without times, all or none.
  int64_t hidden_events(const data::Interactions& log, int32_t user) const;

  // Those that hide no event of `log`: it was made after them, or never had their users.
  Erasures missing_from(const data::Interactions& log) const;

  // Removes those events, and the users who have no others. Returns how many events. The IDs of
  // items, actions and contexts stay as they are. `counts`, if given, has a number of leading
  // events for each user, and is adjusted to match.
  int64_t remove_from(data::Interactions& log, std::vector<int64_t>* counts = nullptr) const;

 private:
  std::unordered_map<std::string, int64_t> until_;  // by the user's key
};

}  // namespace hastu::state
