// A Redis of the test's own, on a free port of loopback, with its files in a scratch folder.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "support/fixtures.h"

namespace hastu::test {

class RedisServer {
 public:
  // `settings` follow those that make it durable, and so override them. Throws if it cannot start.
  explicit RedisServer(std::vector<std::string> settings = {});
  RedisServer(const RedisServer&) = delete;
  RedisServer& operator=(const RedisServer&) = delete;
  ~RedisServer() { kill(); }

  void start();  // returns once it has loaded its files
  void kill();   // with SIGKILL
  void lose_files() const;

  int port() const { return port_; }
  std::string url() const { return "redis://127.0.0.1:" + std::to_string(port_); }

 private:
  ScratchFolder folder_;
  std::vector<std::string> settings_;
  int port_;
  pid_t process_ = 0;
};

}  // namespace hastu::test
