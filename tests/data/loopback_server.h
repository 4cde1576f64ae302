// A server on 127.0.0.1 that answers with whatever bytes a test gives it, well formed or not.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/error.h"
#include "core/files.h"

namespace hastu::data {

class LoopbackServer {
 public:
  using Answer = std::function<std::string(const std::string& request)>;

  explicit LoopbackServer(Answer answer) : listener_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 1) != 0 ||
        ::getsockname(listener_.get(), generic, &size) != 0) {
      throw Error("cannot listen on the loopback interface");
    }
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::jthread([this, answer = std::move(answer)] {
      while (serve_one(answer)) {
      }
    });
  }
  ~LoopbackServer() { ::shutdown(listener_.get(), SHUT_RDWR); }  // which ends accept()

  const std::string& url() const { return url_; }
  std::vector<std::string> requests() const {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  bool serve_one(const Answer& answer) {
    const FileDescriptor client(::accept(listener_.get(), nullptr, nullptr));
    if (client.get() < 0) return false;
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && ::recv(client.get(), &byte, 1, 0) == 1;) {
      request += byte;
    }
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    const std::string reply = answer(request);
    ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    return true;
  }

  FileDescriptor listener_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::jthread thread_;
};

}  // namespace hastu::data
