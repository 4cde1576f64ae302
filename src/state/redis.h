// A blocking connection to Redis or Valkey, through hiredis.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct redisContext;  // NOLINT(readability-identifier-naming): hiredis's

namespace hastu::state {

// redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?name=NAME]
struct RedisUrl {
  std::string user, password;
  std::string host;
  int port = 6379;
  int database = 0;
  std::string name = "hastu";  // of the state, so that a database can hold several

  // Without a password, it takes $HASTU_REDIS_PASSWORD. Throws an InputError, which shows neither.
  static RedisUrl parse(std::string_view url);
  std::string text() const;  // without the password
};

class Redis {
 public:
  explicit Redis(RedisUrl url);

  // The reply's strings and numbers, in order. It connects if need be, and throws Unavailable for
  // any failure. It never sends a command twice.
  std::vector<std::string> call(const std::vector<std::string>& command);

  bool is_connected() const { return context_ != nullptr; }

 private:
  void connect();
  std::vector<std::string> send(const std::vector<std::string>& command);
  [[noreturn]] void fail(const std::string& reason);

  RedisUrl url_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace hastu::state
