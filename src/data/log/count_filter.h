// Leaves rare users and items out of a log.
#pragma once

#include "data/log/event_store.h"
#include "data/log/read_options.h"

namespace hastu::data {

// Keeps the largest part of the log in which every user and item has its minimum of events (for
// equal minimums, the k-core), which may be nothing. What stays keeps its order. Takes linear time
// and 4 more bytes an event.
void keep_frequent(Interactions& log, Extras& extras, MinimumCounts minimum);

}  // namespace hastu::data
