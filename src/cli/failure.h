// What an exception means to the user, to the shell and to the Python package.
#pragma once

#include <exception>

#include "core/message.h"

namespace hastu::cli {

inline constexpr int kFailure = 1;
inline constexpr int kBadInput = 2;

struct Failure {
  Message message;
  int status;
};

Failure failure_of(const std::exception& error);

// A program that runs the command, and has its own names for the options, sets HASTU_ERROR_FILE.
// This writes the message's terms there, as a JSON list of {"kind", "name", "value"}, and returns
// whether it did.
bool hand_to_caller(const Failure& failure);

}  // namespace hastu::cli
