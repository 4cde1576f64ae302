// The questions that only the whole log can raise.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/log/event_store.h"
#include "data/log/layout.h"
#include "data/log/time_column.h"
#include "data/questions.h"

namespace hastu::data {

void ask_for_encoding(const std::string& place, std::string_view value, Questions& questions);

// Asks about IDs that were spoilt before they reached the log.
void check_ids(const IdColumn& column, Role role, const ReadOptions& options, Questions& questions);

// Asks if columns that were chosen by their places do not behave as users and items do.
void check_places(const Interactions& log, const Layout& layout, const std::string& name,
                  Questions& questions);

// Asks about times that lie far from the rest, as a 0 for "unknown" does; or with Missing::kSkip
// removes their events, and returns how many. The log's times are settled ticks.
int64_t check_stray_times(Interactions& log, Extras& extras, const TimeColumn& times,
                          const std::string& name, const ReadOptions& options,
                          Questions& questions);

}  // namespace hastu::data
