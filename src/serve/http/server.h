// An HTTP/1.1 server on libevent, which knows nothing of what it serves. Each thread has a loop and
// its own connections, and never waits for an answer.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "serve/http/listener.h"

namespace hastu::serve {

// The views last for the handler's call. A header that is absent is empty.
struct HttpRequest {
  std::string_view method;
  std::string_view path;  // decoded, without the query
  std::string_view authorization, origin, host;
  std::string_view body;
  std::function<bool()> has_left;  // whether the client hung up; any thread, until it is answered
};

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* content_type = "application/json";
  std::vector<std::pair<const char*, const char*>> headers;
};

// To be called once, from any thread. The response is then made on the connection's thread.
using Respond = std::function<void(std::function<HttpResponse()>)>;
using Handler = std::function<void(const HttpRequest&, const Respond&)>;

class HttpServer {
 public:
  // A longer body is refused unread, and its connection closed.
  static constexpr size_t kMostBytesRead = 8 << 20;

  // Of requests and answers on their way, over all connections. Past it, long ones are cut off.
  static constexpr size_t kMostBytesHeld = 128 << 20;

  // It is listening once this returns. Neither the handler nor a response's maker may throw.
  HttpServer(const Address& address, int threads, const Handler& handler);
  // Takes no more connections, and waits until every request that has begun is answered.
  ~HttpServer();

  const Address& address() const { return address_; }

 private:
  class Loop;

  Address address_;
  std::atomic<int64_t> held_bytes_ = 0;
  std::vector<std::unique_ptr<Loop>> loops_;
};

}  // namespace hastu::serve
