// Kernels as people read them. Each text ends with a newline.
#pragma once

#include <string>

#include "lab/inspect/occupancy.h"

namespace hastu::lab {

std::string to_text(const Kernel& kernel, const BlockShape& shape);

// One line a kernel, under kListHeading.
inline constexpr std::string_view kListHeading =
    "Arch          Registers  Shared   Stack  Kernel\n";
std::string to_line(const Kernel& kernel);

// Two columns, with a star on each row in which they differ.
std::string side_by_side(const Kernel& a, const Kernel& b, const BlockShape& shape);

}  // namespace hastu::lab
