// Posts, and the log that they add to, as a table with a row an event.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "data/log/interactions.h"
#include "state/change.h"

namespace hastu::state {

struct EventColumns {
  std::string user = "user_id", item = "item_id";
  std::string time = "timestamp";    // or empty for none
  std::vector<std::string> actions;  // the log's action, if it has one, and then its details
  std::vector<std::string> contexts;
};

// Writes the events of `log` if `with_log`, and then the posts'. A user's contexts are the latest
// that were posted, or else the log's. Only its owner can read the file. Returns its rows.
int64_t write_events(const std::filesystem::path& path, EventColumns columns,
                     const data::Interactions& log, bool with_log, std::span<const Post> posts);

}  // namespace hastu::state
