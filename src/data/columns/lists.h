// Lists of events: parsing them from a cell's text, and exploding them into one row for each event.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/columns/batch.h"

namespace hastu::data {

inline constexpr char kBrackets = '[';  // in place of a delimiter

// As Python, NumPy, JSON and PostgreSQL write one: [1, 2], ['a', 'b'], [1 2] or {1,2}.
bool is_bracketed_list(std::string_view text);

// With kBrackets, text that has none is one value. Throws an InputError, without a place, if the
// list is nested or cut short.
Value split_list(std::string_view text, char delimiter, Arena& arena);

// Turns the text in a column into lists.
void split_lists(Batch& batch, size_t column, char delimiter);

// Gives each value of the lists in column `item` a row, at any depth. Another column has a list of
// the same length there, or one value for all. `names` are the columns', for messages.
void explode(Batch& batch, size_t item, const std::vector<std::string>& names);

}  // namespace hastu::data
