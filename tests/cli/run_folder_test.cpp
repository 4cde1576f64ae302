// What a run's folder gives after failures and kills, and who can read it.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "cli/command.h"

namespace hastu::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class RunFolder : public Command {
 protected:
  using Names = std::set<std::string>;

  void SetUp() override { output_of("data synthetic --out log.csv --users 40 --items 50"); }

  std::string answer_of(const std::string& name) const {
    return output_of("recommend --device cpu --user 1 --include-seen --json " + name);
  }

  Names files_in(const std::string& name) const {
    Names names;
    for (const auto& entry : fs::directory_iterator(folder_ / name)) {
      names.insert(entry.path().filename());
    }
    return names;
  }

  const std::string train_ = "train --device cpu --data log.csv" + kSmall + " --out ";
  const std::string validated_ = " --set DatasetArgs.validation=True";
};

// An old run, which has a best model, and a new one of another log, which has none.
class Overwrite : public RunFolder {
 protected:
  void SetUp() override {
    RunFolder::SetUp();
    output_of(train_ + "run --epochs 1" + validated_);
    old_answer_ = answer_of("run");
    old_metrics_ = read("run/metrics.json");
    output_of("data synthetic --out log.csv --users 45 --items 50 --overwrite");
  }

  void expect_the_old_run() const {
    EXPECT_EQ(answer_of("run"), old_answer_);
    EXPECT_EQ(read("run/metrics.json"), old_metrics_);
  }

  // It goes on past the epoch that was under way.
  void expect_resuming_to_publish() const {
    const int done = json_of("eval run/.replacement --device cpu")["epochs"];
    const std::string epochs = " --epochs " + std::to_string(done + 2);
    EXPECT_THAT(run("train --device cpu --out run --resume" + epochs).err,
                HasSubstr("the unfinished run that --overwrite began"));
    output_of(train_ + "unbroken" + epochs);
    EXPECT_EQ(answer_of("run"), answer_of("unbroken"));
    EXPECT_EQ(files_in("run"), files_in("unbroken"));
  }

  void expect_to_survive(int signal) const {
    Process process(folder_ / "", overwrite_ + " --epochs 10000");
    ASSERT_TRUE(eventually([&] { return exists("run/.replacement/checkpoint.safetensors"); }));
    process.send(signal);
    EXPECT_EQ(process.wait().status, 128 + signal);
    expect_the_old_run();
    expect_resuming_to_publish();
  }

  const std::string overwrite_ = train_ + "run --overwrite";
  std::string old_answer_, old_metrics_;
};

TEST_F(Overwrite, AFailedWriteLeavesTheOldRun) {
  const Names files = files_in("run");
  const std::string full_disk = R"(sh -c 'trap "" XFSZ; ulimit -f 64; exec "$0" "$@"')";
  const Outcome outcome = Process(folder_ / "", overwrite_ + " --epochs 3", full_disk).wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("checkpoint.safetensors: File too large"));
  expect_the_old_run();
  EXPECT_EQ(files_in("run"), files);
}

TEST_F(Overwrite, ADivergenceLeavesTheOldRun) {
  expect_failure(overwrite_ + " --set OptimizerArgs.learning_rate=1e38", 1,
                 "run still answers with the run that it held");
  expect_the_old_run();
  EXPECT_FALSE(exists("run/.replacement"));
}

TEST_F(Overwrite, CtrlCLeavesTheOldRunUntilTheNewOneIsResumed) {
  expect_to_survive(SIGINT);
}

TEST_F(Overwrite, AKillLeavesTheOldRunUntilTheNewOneIsResumed) {
  expect_to_survive(SIGKILL);
}

TEST_F(Overwrite, AKillAtEachStepOfPublishingLeavesOneWholeRun) {
  output_of(train_ + "new --epochs 2");
  const std::string new_answer = answer_of("new");
  ASSERT_NE(new_answer, old_answer_);
  const fs::path run = folder_ / "run";
  const auto expect_after_a_kill = [&](const char* step, const std::string& answer) {
    SCOPED_TRACE(step);
    EXPECT_EQ(answer_of("run"), answer);
    fs::remove_all(folder_ / "copy");
    fs::copy(run, folder_ / "copy", fs::copy_options::recursive);
    output_of("train --device cpu --out copy --resume");
    EXPECT_EQ(answer_of("copy"), new_answer);
    EXPECT_EQ(files_in("copy"), files_in("new"));
  };
  const auto move_in = [&](const char* file) {
    fs::remove(run / file);
    fs::create_hard_link(run / ".complete" / file, run / file);
  };

  fs::copy(folder_ / "new", run / ".replacement");
  expect_after_a_kill("trained", old_answer_);
  fs::rename(run / ".replacement", run / ".complete");
  expect_after_a_kill("renamed", new_answer);
  fs::remove(run / "best.safetensors");
  move_in("events.safetensors");
  folder_.write("run/.checkpoint.safetensors.partial-1", "");
  expect_after_a_kill("the events have moved", new_answer);
  for (const std::string& file : files_in("new")) move_in(file.c_str());
  fs::rename(run / ".complete", run / ".spent");
  fs::remove(run / ".spent/events.safetensors");
  expect_after_a_kill("all have moved", new_answer);
}

// Anyone can read the log, unless the scratch folders themselves are private.
class Modes : public RunFolder {
 protected:
  Modes() : umask_(umask(022)) {}
  ~Modes() override { umask(umask_); }

  void SetUp() override {
    RunFolder::SetUp();
    chmod("", 0755);
    for (fs::path path = fs::canonical(folder_ / ".."); path.has_relative_path();
         path = path.parent_path()) {
      if ((fs::status(path).permissions() & fs::perms::others_exec) != fs::perms::none) continue;
      GTEST_SKIP() << path << " is private";
    }
  }

  void chmod(const std::string& name, int mode) const {
    fs::permissions(folder_ / name, static_cast<fs::perms>(mode));
  }
  int mode_of(const std::string& name) const {
    return static_cast<int>(fs::status(folder_ / name).permissions());
  }
  void expect_modes(const std::string& name, int mode) const {
    for (const char* file : {"/events", "/checkpoint", "/best"}) {
      EXPECT_EQ(mode_of(name + file + ".safetensors"), mode) << name << file;
    }
  }
  void train_into(const std::string& name, const std::string& more = "") const {
    output_of(train_ + name + " --epochs 1" + validated_ + more);
  }

 private:
  mode_t umask_;
};

TEST_F(Modes, ARunIsNoMoreReadableThanItsLog) {
  for (const int mode : {0644, 0640, 0600}) {
    chmod("log.csv", mode);
    train_into("run", " --overwrite");
    expect_modes("run", mode);
    EXPECT_EQ(mode_of("run/metrics.json"), 0644);
  }
  chmod("log.csv", 0644);
  train_into("later", " --from run");
  expect_modes("later", 0600);
  output_of("export run --out model");
  EXPECT_EQ(mode_of("model/exported.safetensors"), 0644);

  chmod("", 0700);
  train_into("hidden");
  expect_modes("hidden", 0600);
}

TEST_F(Modes, AModeThatWasSetIsKept) {
  train_into("run");
  chmod("run/checkpoint.safetensors", 0600);
  output_of("train --device cpu --out run --resume --epochs 3");
  EXPECT_EQ(mode_of("run/checkpoint.safetensors"), 0600);
  EXPECT_EQ(mode_of("run/best.safetensors"), 0600);
  chmod("run/metrics.json", 0600);
  train_into("run", " --overwrite");
  expect_modes("run", 0600);
  EXPECT_EQ(mode_of("run/metrics.json"), 0600);

  for (const char* file : {"run/events", "run/checkpoint"}) {
    chmod(std::string(file) + ".safetensors", 0644);
  }
  output_of("train --device cpu --out run --resume --epochs 3");
  expect_modes("run", 0644);
}

// The log is missing, so a message about the folder comes before any reading.
TEST_F(RunFolder, AnUnwritableOutIsRefusedBeforeTheLogIsRead) {
  const std::string train = "train --device cpu --data missing.csv --overwrite --out ";
  fs::create_directories(folder_ / "run/checkpoint.safetensors");
  expect_failure(train + "run", 2, "cannot write run/checkpoint.safetensors");

  // Root goes by modes only once it has given up this capability.
  const std::string launcher =
      geteuid() == 0 ? "setpriv --bounding-set=-dac_override --inh-caps=-dac_override" : "";
  if (Process(folder_ / "", "--version", launcher).wait().status != 0) {
    GTEST_SKIP() << "root cannot run setpriv";
  }
  fs::create_directory(folder_ / "locked");
  fs::permissions(folder_ / "locked", fs::perms{0555});
  for (const char* out : {"locked", "locked/run"}) {
    const Outcome outcome = Process(folder_ / "", train + out, launcher).wait();
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, ::testing::ContainsRegex("locked.*Permission denied"));
  }
}

}  // namespace
}  // namespace hastu::test
