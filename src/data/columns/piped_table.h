// Carries a table of Python's to the command, which is another process, as typed batches in a pipe.
// Both ends are of one build and nothing is stored, so the form may change freely.
//
// After the mark come frames, each its size in 8 bytes and then its contents. The first says
// whether the columns have names, and gives them. A batch is its count of rows, and then each
// column's size and values. An empty frame ends the table. A value is its type's byte, and then 8
// bytes of a number, or a size in 4 and the text or the items.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "data/columns/arrow_abi.h"

namespace hastu::data {

class LogFile;
class Table;

inline constexpr std::string_view kPipedTableMark{"\0hastu table\0", 13};

// Takes `stream` over. Throws an InputError if it fails or is no table.
void write_piped_table(ArrowArrayStream& stream, bool has_names,
                       const std::function<void(std::string_view)>& write);

std::unique_ptr<Table> open_piped_table(std::unique_ptr<LogFile> file);

}  // namespace hastu::data
