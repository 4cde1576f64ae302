// The two kinds of failure. The command turns them into exit statuses in one place.
#pragma once

#include <memory>
#include <stdexcept>

#include "core/message.h"

namespace hastu {

// The work could not be done: a device failed, a loss diverged, a disk filled. Exit status 1.
class Error : public std::runtime_error {
 public:
  explicit Error(Message message)
      : std::runtime_error(message.text()),
        message_(std::make_shared<const Message>(std::move(message))) {}

  template <size_t kSize, class First, class... Rest>
  Error(const char (&pattern)[kSize], const First& first, const Rest&... rest)
      : Error(Message(pattern, first, rest...)) {}

  // what() is this in the command's spelling. An error that wraps another passes this on:
  // InputError("{}: {}", file, error.message()).
  const Message& message() const { return *message_; }

 private:
  std::shared_ptr<const Message> message_;  // so that copying cannot throw
};

// The caller's argument, config or file is wrong; the message names which. Exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

// A device has too little memory left. Callers that know what to shrink add that advice.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace hastu
