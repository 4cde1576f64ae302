// The message of a failure that a test expects.
#pragma once

#include <functional>
#include <string>

#include "core/error.h"

namespace hastu::test {

template <class Failure = InputError>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "(nothing was thrown)";
}

}  // namespace hastu::test
