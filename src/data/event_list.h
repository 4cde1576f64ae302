// Gathers events in any order and turns them into each user's history.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/random.h"
#include "data/interactions.h"

namespace hastu::data {

// Further values that go wherever their events go: [columns][events].
using Extras = std::vector<std::vector<int32_t>>;

// Takes 16 bytes an event, and 28 while it groups them. An extra column adds 4, and then 8.
class EventList {
 public:
  // Every event has the same number of extras.
  void add(std::string_view user, std::string_view item, int64_t time,
           std::span<const int32_t> extras);
  void end_file() { file_ends_.push_back(size()); }
  int64_t size() const { return std::ssize(events_); }

  // NVIDIA's order of users: by number, if all are numbers. With `in_every_file`, users that a file
  // lacks are left out, and their count is returned; their items stay in the catalogue.
  int32_t order_users(bool in_every_file);

  // Each user's events in the order in which they were added.
  Interactions group_by_user(Extras& extras) &&;

 private:
  static constexpr int32_t kNobody = -1;  // the user of an event that is left out

  struct Event {
    int32_t user;
    int32_t item;
    int64_t time;
  };

  // IDs wait in batches, so that the cache misses of their look-ups overlap.
  struct IdColumn {
    IdMap map;
    std::string waiting_text;
    std::vector<size_t> waiting_ends;
  };
  void resolve(IdColumn& column, int32_t Event::*index);
  void resolve_waiting();
  std::vector<int32_t> users_in_every_file() const;

  IdColumn users_;
  IdColumn items_;
  std::deque<Event> events_;    // grows without copying
  std::deque<int32_t> extras_;  // event by event
  std::vector<int64_t> file_ends_;
};

// Orders each user's events by time. Equal times keep their order, unless there is a key to shuffle
// them with. Returns how many events have the time of the one before.
int64_t sort_by_time(Interactions& log, Extras& extras, std::optional<RandomKey> tie_key);

}  // namespace hastu::data
