// An ID is never altered, but one that was probably spoilt before it reached the log is worth a
// word.
#pragma once

#include <string>
#include <vector>

#include "data/log/interactions.h"

namespace hastu::data {

// A line for each kind that the log has: placeholders such as NULL, numbers that a spreadsheet
// rounded, and text that is not UTF-8 or has a byte-order mark in it.
std::vector<std::string> notes_on_ids(const Interactions& log);

}  // namespace hastu::data
