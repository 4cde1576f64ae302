#include "support/redis_server.h"

#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <stdexcept>
#include <thread>
#include <utility>

#include "core/files.h"

namespace hastu::test {
namespace {

int free_port() {
  const FileDescriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, length) != 0 ||
      ::getsockname(socket.get(), generic, &length) != 0) {
    throw std::runtime_error("there is no free port");
  }
  return ntohs(address.sin_port);
}

}  // namespace

RedisServer::RedisServer(std::vector<std::string> settings)
    : settings_(std::move(settings)), port_(free_port()) {
  start();
}

// The server is one program with redis-check-rdb, which Debian packages without a system service.
void RedisServer::start() {
  const std::filesystem::path log = folder_.write("log", "");
  std::filesystem::create_directories(folder_ / "files");
  std::vector<std::string> words{"redis-server"};
  words.insert(words.end(), {"--bind", "127.0.0.1", "--port", std::to_string(port_)});
  words.insert(words.end(), {"--dir", folder_ / "files", "--logfile", log, "--save", ""});
  words.insert(words.end(), {"--appendonly", "yes", "--appendfsync", "always"});
  words.insert(words.end(), settings_.begin(), settings_.end());
  std::vector<char*> arguments(words.size() + 1);
  for (size_t word = 0; word < words.size(); ++word) arguments[word] = words[word].data();
  if (::posix_spawnp(&process_, "redis-check-rdb", nullptr, nullptr, arguments.data(), environ) !=
      0) {
    process_ = 0;
    throw std::runtime_error("Redis is missing: scripts/install_dependencies.sh tests installs it");
  }
  while (read_text(log, 1 << 20).find("Ready to accept") == std::string::npos) {
    if (::waitpid(process_, nullptr, WNOHANG) != 0) {
      process_ = 0;
      throw std::runtime_error("Redis did not start: " + read_text(log, 1 << 20));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void RedisServer::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(std::exchange(process_, 0), nullptr, 0);
}

void RedisServer::lose_files() const {
  std::filesystem::remove_all(folder_ / "files");
}

}  // namespace hastu::test
