// The sockets that a server listens on.
#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>

namespace hastu::serve {

// Whether a Host header is absent, or has localhost or a loopback address.
bool names_loopback(std::string_view host);

class Address {
 public:
  // `host` is "localhost" or a numeric address; no name is looked up. Throws InputError.
  Address(const std::string& host, int port);

  bool is_loopback() const;
  int port() const;
  std::string url() const;  // "http://127.0.0.1:8080"

  // This address, with the system's choice in place of port 0. Throws an Error if it is taken.
  Address reserved() const;
  // A non-blocking socket, which the caller owns. The system shares connections out among several.
  int listen() const;

 private:
  int bind(bool shared) const;

  sockaddr_storage address_{};
  socklen_t length_ = 0;
};

}  // namespace hastu::serve
