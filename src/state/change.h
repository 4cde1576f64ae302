// What a server is told and must not forget, and the form in which a store keeps it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "hastu/engine.h"

namespace hastu::state {

inline constexpr int64_t kNever = std::numeric_limits<int64_t>::min();  // before every time

// Where a user's events ended in the log of the run that was being served.
struct LogEnd {
  int64_t events = 0;
  int64_t time = kNever;  // of the last, if the log has times
};

struct Post {
  std::string user;
  History events;        // each has a time
  bool stamped = false;  // with the server's times, so a later log may have them at others
  LogEnd log_end;        // such a log has them after this

  bool empty() const { return events.items.empty() && events.contexts.empty(); }
};

// It hides the user's earlier posts, and their events in any log up to a time.
struct Erasure {
  std::string user_key;  // so that the state does not keep the ID
  int64_t until = 0;
};

struct ItemChange {
  std::string item;
  std::string cells;  // a JSON object with the columns that it sets, or empty
  std::optional<bool> withdrawn;
};

using Change = std::variant<Post, Erasure, ItemChange>;

// 32 hex digits of a SHA-256.
std::string key_of_user(std::string_view user);

// A change as a store keeps it.
struct Entry {
  std::string subject;    // 32 hex digits: the key of its user, or of its item and columns
  bool replaces = false;  // whether it removes the earlier entries of its subject
  std::string body;       // a checksum, and the change as JSON
};

// An erasure replaces its user's entries, and an item's change those that set the same columns.
// Throws InputError if a text is not UTF-8.
Entry entry_of(const Change& change);

// Throws InputError if the body is damaged.
Change change_in(std::string_view body);

// Of the object that POST /v1/events takes, with a time for each item. Throws InputError.
Post parse_post(std::string_view json);

// 16 hex digits.
std::string checksum_of(std::string_view text);

}  // namespace hastu::state
