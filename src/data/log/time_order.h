// Puts histories in order.
#pragma once

#include <cstdint>
#include <optional>

#include "core/random.h"
#include "data/log/event_store.h"

namespace hastu::data {

// Orders each user's events by time. Equal times keep their order, unless there is a key to shuffle
// them with. Returns how many events have the time of the one before.
int64_t sort_by_time(Interactions& log, Extras& extras, std::optional<RandomKey> tie_key);

}  // namespace hastu::data
