// Rows of text in aligned columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hastu {

using Table = std::vector<std::vector<std::string>>;  // rows of cells

enum class Align {
  kLeft,   // a row's last cell pushes nothing aside, so that of a short row spans the rest
  kRight,  // for numbers: all columns but the first
};

// Each line starts with `indent` and ends with a newline. Cells are made printable.
std::string aligned(const Table& rows, std::string_view indent = "", Align align = Align::kLeft);

}  // namespace hastu
