#include "lab/tool.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace hastu::lab {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& what, int code) {
  throw Error(what + ": " + std::generic_category().message(code));
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

class Child {
 public:
  Child(const Invocation& invocation, int output) {
    std::vector<char*> words = pointers_to(invocation.words);
    words.push_back(nullptr);
    std::vector<char*> environment = pointers_to(invocation.environment);
    for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
    environment.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!invocation.error_file.empty()) {
      posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, invocation.error_file.c_str(),
                                       O_WRONLY | O_CREAT | O_TRUNC, 0600);
    }
    if (!invocation.folder.empty()) {
      posix_spawn_file_actions_addchdir_np(&actions, invocation.folder.c_str());
    }
    posix_spawnattr_t attributes;  // with no signal held
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    const int code =
        posix_spawn(&id_, words[0], &actions, &attributes, words.data(), environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) fail("cannot start " + invocation.words[0], code);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ == 0) return;
    kill(id_, SIGKILL);
    wait();
  }

  int wait() {
    const pid_t id = std::exchange(id_, 0);
    int status = 0;
    while (waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

 private:
  pid_t id_ = 0;  // 0 once it has been waited for
};

void read_lines(int input, const std::function<void(std::string_view)>& on_line) {
  std::vector<char> block(1 << 16);
  std::string unfinished;
  for (ssize_t count = 0; (count = read(input, block.data(), block.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read a tool's output", errno);
    std::string_view rest(block.data(), count);
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      on_line(unfinished.append(rest.substr(0, end)));
      unfinished.clear();
      rest.remove_prefix(end + 1);
    }
    unfinished += rest;
  }
  if (!unfinished.empty()) on_line(unfinished);
}

}  // namespace

std::optional<fs::path> find_tool(std::string_view name) {
  const char* search_path = std::getenv("PATH");
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit = std::string(home != nullptr ? home : "/usr/local/cuda") + "/bin";
  std::vector<std::string_view> folders = split(search_path != nullptr ? search_path : "", ':');
  folders.emplace_back(toolkit);
  for (const std::string_view folder : folders) {
    const fs::path path = fs::path(folder) / name;
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) {
      return fs::absolute(path);
    }
  }
  return std::nullopt;
}

int run_tool(const Invocation& invocation, const std::function<void(std::string_view)>& on_line) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe", errno);
  const FileDescriptor reading(ends[0]);
  std::optional<FileDescriptor> writing(ends[1]);
  Child child(invocation, ends[1]);
  writing.reset();
  read_lines(reading.get(), on_line);
  return child.wait();
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::absolute(fs::temp_directory_path()) / "hastu-lab-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("cannot make " + name, errno);
  path_ = name;
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &held, &old_signals_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  pthread_sigmask(SIG_SETMASK, &old_signals_, nullptr);
}

}  // namespace hastu::lab
