// One spelling for each action, in logs and in queries.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "data/log/id_map.h"

namespace hastu::data {

// Spreadsheets and data frames respell ratings and flags: 4.0 is 4, 4,5 is 4.5 and TRUE is true.
std::string usual_spelling(std::string_view action);

// The index of a query's action among a log's, in any spelling that the reader takes for it.
std::optional<int32_t> find_action(const IdMap& actions, std::string_view action);

// Where events have details, a query gives them after the action: "view|mobile|home". This is part
// `index` of that, from 0, and empty past the last.
std::string_view part_of_action(std::string_view action, size_t index);

}  // namespace hastu::data
