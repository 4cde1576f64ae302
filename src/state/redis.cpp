#include "state/redis.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <span>

#include "core/text.h"
#include "state/store.h"

namespace hastu::state {
namespace {

constexpr timeval kRedisTimeout{.tv_sec = 5, .tv_usec = 0};

[[noreturn]] void refuse_url(const char* problem) {
  throw InputError(
      "{} has {}; the form is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?name=NAME]",
      option("state"), problem);
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t place = 0; place < text.size(); ++place) {
    if (text[place] != '%') {
      decoded += text[place];
      continue;
    }
    const std::string_view digits = text.substr(place + 1, 2);
    uint8_t byte = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
    if (end - digits.data() != 2) refuse_url("a % that is not followed by two hex digits");
    decoded += static_cast<char>(byte);
    place += 2;
  }
  return decoded;
}

int number_in_url(std::string_view text, int least, int most, const char* problem) {
  const std::optional<int> number = parse_as<int>(text);
  if (!number || *number < least || *number > most) refuse_url(problem);
  return *number;
}

bool is_plain(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_letter(c) || is_digit(c) || others.find(c) != std::string_view::npos;
  });
}

void flatten(const redisReply& reply, std::vector<std::string>& values) {
  if (reply.type == REDIS_REPLY_ARRAY) {
    for (const redisReply* part : std::span(reply.element, reply.elements)) flatten(*part, values);
  } else if (reply.type == REDIS_REPLY_INTEGER) {
    values.push_back(std::to_string(reply.integer));
  } else {
    values.emplace_back(std::string_view(reply.str, reply.len));
  }
}

// hiredis writes to its socket without MSG_NOSIGNAL, and a library must not end its caller.
class IgnoringBrokenPipe {
 public:
  IgnoringBrokenPipe() {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
  }
  IgnoringBrokenPipe(const IgnoringBrokenPipe&) = delete;
  IgnoringBrokenPipe& operator=(const IgnoringBrokenPipe&) = delete;
  ~IgnoringBrokenPipe() {
    const timespec no_wait{};
    sigtimedwait(&pipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t pipe_{}, before_{};
};

}  // namespace

RedisUrl RedisUrl::parse(std::string_view url) {
  RedisUrl parsed;
  std::string_view rest = after(url, "://");
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    parsed.user = percent_decoded(before(rest.substr(0, at), ":"));
    parsed.password = percent_decoded(after(rest.substr(0, at), ":"));
    rest.remove_prefix(at + 1);
  }
  const char* secret = std::getenv("HASTU_REDIS_PASSWORD");
  if (parsed.password.empty() && secret != nullptr) parsed.password = secret;

  if (const std::string_view query = after(rest, "?"); !query.empty()) {
    parsed.name = after(query, "=");
    if (!query.starts_with("name=") || !is_plain(parsed.name, "-_.")) {
      refuse_url("another query than a name of letters, digits, dashes and dots");
    }
  }
  if (const std::string_view path = after(before(rest, "?"), "/"); !path.empty()) {
    parsed.database = number_in_url(path, 0, INT32_MAX, "a database that is not a number");
  }
  rest = before(rest, "/?");
  const bool is_bracketed = rest.starts_with('[');
  parsed.host = is_bracketed ? before(rest.substr(1), "]") : before(rest, ":");
  if (!is_plain(parsed.host, "-_.:")) refuse_url("no host");
  if (const std::string_view port = after(is_bracketed ? after(rest, "]") : rest, ":");
      !port.empty()) {
    parsed.port = number_in_url(port, 1, UINT16_MAX, "a port that is not from 1 to 65535");
  }
  return parsed;
}

std::string RedisUrl::text() const {
  return fmt::format("redis://{}{}:{}/{}{}", is_plain(user, "-_.") ? user + '@' : "",
                     contains(host, ":") ? '[' + host + ']' : host, port, database,
                     name == RedisUrl().name ? "" : "?name=" + name);
}

Redis::Redis(RedisUrl url) : url_(std::move(url)), context_(nullptr, redisFree) {}

std::vector<std::string> Redis::call(const std::vector<std::string>& command) {
  if (!context_) connect();
  return send(command);
}

void Redis::connect() {
  context_.reset(redisConnectWithTimeout(url_.host.c_str(), url_.port, kRedisTimeout));
  if (!context_) fail("out of memory");
  if (context_->err != 0 || redisSetTimeout(context_.get(), kRedisTimeout) != REDIS_OK) {
    fail(context_->errstr);
  }
  ::fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  if (!url_.user.empty()) {
    send({"AUTH", url_.user, url_.password});
  } else if (!url_.password.empty()) {
    send({"AUTH", url_.password});
  }
  if (url_.database != 0) send({"SELECT", std::to_string(url_.database)});
}

std::vector<std::string> Redis::send(const std::vector<std::string>& command) {
  std::vector<const char*> words;
  std::vector<size_t> lengths;
  for (const std::string& word : command) {
    words.push_back(word.data());
    lengths.push_back(word.size());
  }
  const IgnoringBrokenPipe ignoring;
  const std::unique_ptr<void, void (*)(void*)> owned(
      redisCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(),
                       lengths.data()),
      freeReplyObject);
  if (!owned) fail(context_->errstr);
  const auto& reply = *static_cast<const redisReply*>(owned.get());
  if (reply.type == REDIS_REPLY_ERROR) fail(reply.str);
  std::vector<std::string> values;
  flatten(reply, values);
  return values;
}

void Redis::fail(const std::string& reason) {
  context_.reset();
  throw Unavailable("cannot use the state in {}: {}", url_.text(), printable(reason));
}

}  // namespace hastu::state
