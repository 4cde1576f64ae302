// A place in a state's log of changes.
#pragma once

#include <cstdint>
#include <string>

namespace hastu::state {

struct Position {
  std::string state;     // drawn at random when a state gets its first change; until then empty
  int64_t sequence = 0;  // of the last change before this place. The first is number 1

  bool operator==(const Position&) const = default;
};

}  // namespace hastu::state
