// A plain blocking connection to a server that the test itself has started on loopback.
#pragma once

#include <chrono>
#include <string>

#include "core/files.h"

namespace hastu::test {

struct Reply {
  int status = 0;  // 0 if the connection ended first
  std::string head;
  std::string body;
};

// `headers` are whole lines.
std::string http_request(const std::string& method, const std::string& path,
                         const std::string& body = "", const std::string& headers = "");

class Connection {
 public:
  Connection();
  explicit Connection(int port) : Connection() { connect(port); }

  void connect(int port) const;
  bool is_closed() const;  // by the server
  // False if the server has stopped reading for so long, or has left.
  bool send_within(const std::string& bytes, std::chrono::milliseconds patience) const;
  void send(const std::string& bytes) const;
  Reply receive();

  Reply ask(const std::string& method, const std::string& path, const std::string& body = "",
            const std::string& headers = "") {
    send(http_request(method, path, body, headers));
    return receive();
  }
  Reply post(const std::string& path, const std::string& body) { return ask("POST", path, body); }

 private:
  bool read_more();

  FileDescriptor socket_;
  std::string unread_;
};

}  // namespace hastu::test
