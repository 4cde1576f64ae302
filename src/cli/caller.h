// Structured output for python/hastu/_command.py, which sets HASTU_FACTS. Each fact is a line of
// JSON on stderr, after a record separator. Both ends are of one build, so facts may change freely.
#pragma once

#include <cstdlib>
#include <iostream>

#include "core/json.h"

namespace hastu::cli {

inline bool has_caller() {
  return std::getenv("HASTU_FACTS") != nullptr;
}

inline void tell_caller(const Json& fact) {
  if (has_caller()) std::cerr << '\x1e' + fact.dump() + '\n';
}

}  // namespace hastu::cli
