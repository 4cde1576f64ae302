#include "cli/command.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/files.h"

namespace hastu::test {
namespace {

constexpr size_t kMaxFileBytes = 1 << 26;

std::string text_so_far(const std::filesystem::path& stream) {
  return std::filesystem::exists(stream) ? read_text(stream, kMaxFileBytes) : "";
}

}  // namespace

bool eventually(const std::function<bool()>& holds, std::chrono::microseconds pause) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(pause)) {
    if (holds()) return true;
  }
  return false;
}

Process::Process(const std::filesystem::path& folder, const std::string& arguments,
                 const std::string& launcher) {
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  std::string line = fmt::format("cd '{}' && exec {} '{}' {} >'{}' 2>'{}'", folder.string(),
                                 launcher, HASTU_BINARY, arguments, (streams_ / "out").string(),
                                 (streams_ / "err").string());
  const std::array<char*, 4> words{shell.data(), flag.data(), line.data(), nullptr};
  if (posix_spawn(&id_, shell.c_str(), nullptr, nullptr, words.data(), environ) != 0) {
    throw Error("cannot start " + line);
  }
}

Process::~Process() {
  if (id_ == 0) return;
  send(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

std::string Process::output() const {
  return text_so_far(streams_ / "out");
}

std::string Process::errors() const {
  return text_so_far(streams_ / "err");
}

Outcome Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          read_text(streams_ / "out", kMaxFileBytes), read_text(streams_ / "err", kMaxFileBytes)};
}

const std::string Command::kSmall =
    " --set TrainerArgs.recipe=fixed"
    " --set NetworkArgs.hidden_size=32 --set NetworkArgs.kv_channels=32"
    " --set DatasetArgs.max_sequence_length=20 --set RetrievalArgs.num_negatives=16"
    " --set TrainerArgs.train_batch_size=32 --set OptimizerArgs.learning_rate=0.005";

void Command::SetUp() {
  output_of("data synthetic --out log.csv --users 300 --items 300");
}

std::string Command::output_of(const std::string& arguments) const {
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, 0) << "hastu " << arguments << '\n' << outcome.err;
  return outcome.out;
}

nlohmann::json Command::json_of(const std::string& arguments) const {
  return nlohmann::json::parse(output_of(arguments + " --json"));
}

void Command::expect_failure(const std::string& arguments, int status,
                             const std::string& message) const {
  SCOPED_TRACE("hastu " + arguments);
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr(message));
  EXPECT_EQ(outcome.out, "");
}

std::string Command::read(const std::string& name) const {
  return read_text(folder_ / name, kMaxFileBytes);
}

}  // namespace hastu::test
