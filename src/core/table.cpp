#include "core/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"

namespace hastu {

std::string aligned(const Table& rows, std::string_view indent, Align align) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      if (align == Align::kLeft && column + 1 == row.size()) break;
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      line += align == Align::kRight && column > 0 ? fmt::format("{:>{}}  ", cell, widths[column])
                                                   : fmt::format("{:<{}}  ", cell, widths[column]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace hastu
