// Which items a query may be answered with, before they are made into a set.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hastu::infer {

// An answer has at most so many items with one value of a column.
struct Cap {
  size_t column;
  int most;
};

struct Filter {
  std::string where;  // or empty
  std::optional<std::vector<int32_t>> only;
  std::vector<Cap> caps;
};

}  // namespace hastu::infer
