#include "serve/http/listener.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace hastu::serve {
namespace {

bool is_on_loopback_network(in_addr address) {
  return ntohl(address.s_addr) >> 24 == 127;
}

template <class Family>
const Family& as(const sockaddr_storage& address) {
  return reinterpret_cast<const Family&>(address);
}

bool enable(int socket, int level, int option) {
  const int on = 1;
  return ::setsockopt(socket, level, option, &on, sizeof(on)) == 0;
}

}  // namespace

bool names_loopback(std::string_view host) {
  const std::string name =
      lower_case(host.starts_with('[') ? before(host.substr(1), "]") : before(host, ":"));
  if (host.empty() || name == "localhost") return true;
  in_addr four{};
  in6_addr six{};
  if (::inet_pton(AF_INET, name.c_str(), &four) == 1) return is_on_loopback_network(four);
  return ::inet_pton(AF_INET6, name.c_str(), &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

Address::Address(const std::string& host, int port) {
  if (port < 0 || port > UINT16_MAX) {
    throw InputError(fmt::format("--port must be from 0 to {}, got {}", UINT16_MAX, port));
  }
  const char* text = host == "localhost" ? "127.0.0.1" : host.c_str();
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  if (::inet_pton(AF_INET, text, &four.sin_addr) == 1) {
    std::memcpy(&address_, &four, length_ = sizeof(four));
  } else if (::inet_pton(AF_INET6, text, &six.sin6_addr) == 1) {
    std::memcpy(&address_, &six, length_ = sizeof(six));
  } else {
    throw InputError(
        fmt::format("--host takes an IPv4 or IPv6 address, or localhost; got '{}'", host));
  }
}

bool Address::is_loopback() const {
  if (address_.ss_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&as<sockaddr_in6>(address_).sin6_addr);
  }
  return is_on_loopback_network(as<sockaddr_in>(address_).sin_addr);
}

int Address::port() const {
  return ntohs(address_.ss_family == AF_INET6 ? as<sockaddr_in6>(address_).sin6_port
                                              : as<sockaddr_in>(address_).sin_port);
}

std::string Address::url() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address_.ss_family == AF_INET6) {
    ::inet_ntop(AF_INET6, &as<sockaddr_in6>(address_).sin6_addr, text.data(), text.size());
    return fmt::format("http://[{}]:{}", text.data(), port());
  }
  ::inet_ntop(AF_INET, &as<sockaddr_in>(address_).sin_addr, text.data(), text.size());
  return fmt::format("http://{}:{}", text.data(), port());
}

// SO_REUSEPORT would also share the port with another server, so a socket without it binds first.
Address Address::reserved() const {
  const FileDescriptor alone(bind(false));
  Address chosen = *this;
  ::getsockname(alone.get(), reinterpret_cast<sockaddr*>(&chosen.address_), &chosen.length_);
  return chosen;
}

int Address::listen() const {
  return bind(true);
}

int Address::bind(bool shared) const {
  const int socket = ::socket(address_.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket >= 0 && enable(socket, SOL_SOCKET, SO_REUSEADDR) &&
      enable(socket, IPPROTO_TCP, TCP_NODELAY) &&
      (!shared || enable(socket, SOL_SOCKET, SO_REUSEPORT)) &&
      ::bind(socket, &as<sockaddr>(address_), length_) == 0 &&
      (!shared || ::listen(socket, SOMAXCONN) == 0)) {
    return socket;
  }
  const std::string reason = std::generic_category().message(errno);
  if (socket >= 0) ::close(socket);
  throw Error(fmt::format("cannot listen on {}: {}", url(), reason));
}

}  // namespace hastu::serve
