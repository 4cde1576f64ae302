#include "support/http_client.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "core/error.h"

namespace hastu::test {

std::string http_request(const std::string& method, const std::string& path,
                         const std::string& body, const std::string& headers) {
  return method + ' ' + path + " HTTP/1.1\r\nHost: localhost\r\n" + headers +
         "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

Connection::Connection() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval patience{.tv_sec = 60};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

void Connection::connect(int port) const {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    throw Error("cannot connect to port " + std::to_string(port));
  }
}

bool Connection::is_closed() const {
  pollfd state{.fd = socket_.get(), .events = POLLRDHUP};
  return ::poll(&state, 1, 0) > 0;
}

bool Connection::send_within(const std::string& bytes, std::chrono::milliseconds patience) const {
  for (std::string_view left = bytes; !left.empty();) {
    pollfd state{.fd = socket_.get(), .events = POLLOUT};
    if (::poll(&state, 1, static_cast<int>(patience.count())) <= 0) return false;
    const ssize_t sent =
        ::send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0) return false;
    left.remove_prefix(sent);
  }
  return true;
}

// If the server has left, receive() tells.
void Connection::send(const std::string& bytes) const {
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Reply Connection::receive() {
  const std::string gap = "\r\n\r\n";
  const std::string length_name = "Content-Length: ";
  while (unread_.find(gap) == std::string::npos) {
    if (!read_more()) return {};
  }
  Reply reply{.head = unread_.substr(0, unread_.find(gap) + gap.size())};
  const size_t named = reply.head.find(length_name);
  const size_t length =
      named == std::string::npos ? 0 : std::stoul(reply.head.substr(named + length_name.size()));
  while (unread_.size() < reply.head.size() + length) {
    if (!read_more()) return {};
  }
  reply.status = std::stoi(reply.head.substr(reply.head.find(' ')));
  reply.body = unread_.substr(reply.head.size(), length);
  unread_.erase(0, reply.head.size() + length);
  return reply;
}

bool Connection::read_more() {
  std::array<char, 4096> block{};
  const ssize_t count = ::recv(socket_.get(), block.data(), block.size(), 0);
  if (count > 0) unread_.append(block.data(), count);
  return count > 0;
}

}  // namespace hastu::test
