// What the lab's tests share: expecting a failure's message, and standing in for NVIDIA's tools.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/text.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::lab {

using test::message_of;

inline ::testing::AssertionResult has(std::string_view text, std::string_view part) {
  if (contains(text, part)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// The only tools to be found are the shell scripts that the test installs.
class WithMockTools : public ::testing::Test {
 protected:
  void install(const std::string& tool, const std::string& script) const {
    std::filesystem::permissions(folder_.write(tool, "#!/bin/sh\n" + script),
                                 std::filesystem::perms::owner_all);
  }

  test::ScratchFolder folder_;

 private:
  ScopedVariable path_{"PATH", folder_ / ""};
  ScopedVariable toolkit_{"CUDA_HOME", folder_ / "none"};
};

}  // namespace hastu::lab
