// What an exception means to the user and to the shell.
#pragma once

#include <new>
#include <string>

#include "core/error.h"

namespace hastu::cli {

inline constexpr int kFailure = 1;
inline constexpr int kBadInput = 2;

struct Failure {
  std::string message;
  int status;
};

inline Failure failure_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {"out of host memory", kFailure};
  return {error.what(), dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kFailure};
}

}  // namespace hastu::cli
