// A column of dates, in the one spelling whose order as text is their order in time.
#pragma once

#include <string>
#include <vector>

#include "data/log/id_map.h"
#include "data/log/read_options.h"

namespace hastu::data {

// Each value as "2024-01-31", with the time of day if it has one; a placeholder stays as it is.
// Empty unless all are dates, and they or `format` tell whether the day or the month comes first.
std::vector<std::string> as_iso_dates(const IdMap& values, TimeFormat format);

}  // namespace hastu::data
