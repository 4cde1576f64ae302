// The first rows of a log, from which its layout is worked out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/columns/row_reader.h"
#include "data/log/column_names.h"
#include "data/log/read_options.h"

namespace hastu::data {

using Fields = std::vector<std::string>;

// Values are spelt as text here, whatever their types.
struct Sample {
  Separator separator;                  // with no text, unless the file is text
  std::vector<Fields> rows;             // at least one
  HeaderRow header = HeaderRow::kAuto;  // unless the format says
  size_t title_rows = 0;                // above the header, and not among `rows`
  size_t partitions = 0;                // how many of the last columns come from the file's path
};

// Finds the separator of `head`, the first lines of a file, and splits them with it.
Sample take_sample(const std::string& file_name, std::string_view head,
                   const ColumnRequest& request, Quotes quotes = Quotes::kAuto);

// What to do about a title that was not dropped, for the end of a message.
Message advice_on_title();

// Drops the rows above a header that has known names, unless one of them could be an event.
void drop_title(Sample& sample, const ColumnRequest& request);

}  // namespace hastu::data
