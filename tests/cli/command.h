// Runs the built hastu binary as a user would.
#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <chrono>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "support/fixtures.h"

namespace hastu::test {

struct Outcome {
  int status = 0;  // as a shell gives it: 128 and the signal's number if one ended the process
  std::string out;
  std::string err;
};

// Whether it comes to hold within a minute.
bool eventually(const std::function<bool()>& holds,
                std::chrono::microseconds pause = std::chrono::milliseconds(10));

// A hastu that is running in `folder`. `arguments` and `launcher`, the words before the program's
// name, are split by the shell.
class Process {
 public:
  Process(const std::filesystem::path& folder, const std::string& arguments,
          const std::string& launcher = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void send(int signal) const;
  std::string output() const;  // so far
  std::string errors() const;
  Outcome wait();

 private:
  ScratchFolder streams_;
  pid_t id_ = 0;  // 0 once it has been waited for
};

// A scratch folder that holds log.csv, a small synthetic log.
class Command : public ::testing::Test {
 protected:
  // The settings of a model that trains in a moment.
  static const std::string kSmall;

  void SetUp() override;

  Outcome run(const std::string& arguments) const {
    return Process(folder_ / "", arguments).wait();
  }
  std::string output_of(const std::string& arguments) const;  // expects success
  nlohmann::json json_of(const std::string& arguments) const;
  void expect_failure(const std::string& arguments, int status, const std::string& message) const;

  std::string read(const std::string& name) const;
  bool exists(const std::string& name) const { return std::filesystem::exists(folder_ / name); }

  ScratchFolder folder_;
};

}  // namespace hastu::test
