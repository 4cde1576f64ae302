// The first rows of a log, from which its layout is worked out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/columns/row_reader.h"
#include "data/log/column_names.h"

namespace hastu::data {

struct Sample {
  Separator separator;
  std::vector<std::vector<std::string>> rows;  // at least one, and the first has several fields
  bool starts_with_header = false;             // if the format says so
  size_t title_rows = 0;                       // above the header, and not among `rows`
};

// Finds the separator of `head`, the first lines of a file, and splits them with it.
Sample take_sample(const std::string& file_name, std::string_view head,
                   const ColumnRequest& request);

}  // namespace hastu::data
