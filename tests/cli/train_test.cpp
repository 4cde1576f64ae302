#include <fmt/format.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "cli/command.h"
#include "core/safetensors.h"

namespace hastu::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Train : public Command {
 protected:
  const std::string train_ = "train --device cpu --data log.csv" + kSmall;

  bool has_gpu() const { return run("eval nowhere").err.find("--device cpu") == std::string::npos; }

  std::map<std::string, std::string> tensors_of(const std::string& name) const {
    const SafetensorsFile file(folder_ / name / "checkpoint.safetensors");
    std::map<std::string, std::string> bytes;
    for (const auto& [key, tensor] : file.tensors())
      bytes[key].assign(tensor.data<char>(), tensor.bytes());
    bytes.erase("checksums");  // one is of the header, which has the seconds that training took
    return bytes;
  }

  void expect_a_line_an_epoch(const std::string& name) const {
    json entries = json::array();
    std::istringstream lines(read(name + "/epochs.jsonl"));
    for (std::string line; std::getline(lines, line);) {
      entries.push_back(json::parse(line));
      EXPECT_EQ(entries.back().erase("version"), 1);
    }
    EXPECT_EQ(entries, json::parse(read(name + "/metrics.json"))["history"]);
  }

  // Signals a run that would not end soon, once it has a checkpoint, and then finishes it.
  void expect_exact_resume_after(int signal) const {
    Process process(folder_ / "", train_ + " --out broken --epochs 10000");
    for (int waits = 0; waits < 6000 && !exists("broken/checkpoint.safetensors"); ++waits) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    expect_failure(train_ + " --out broken --resume", 2, "another hastu is training");
    process.send(signal);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 128 + signal);
    if (signal != SIGKILL) {
      EXPECT_THAT(outcome.err, HasSubstr("--resume"));
    }

    const int done = json_of("eval broken --device cpu")["epochs"];
    const std::string epochs = " --epochs " + std::to_string(done + 2);
    EXPECT_THAT(run(train_ + " --out broken --resume" + epochs).err, HasSubstr("resuming from"));
    const json unbroken = json_of(train_ + " --out unbroken" + epochs);
    EXPECT_TRUE(tensors_of("broken") == tensors_of("unbroken"));
    EXPECT_EQ(json::parse(read("broken/metrics.json"))["test"], unbroken["test"]);
    expect_a_line_an_epoch("broken");
  }
};

TEST_F(Train, BeatsMostPopularAndReportsIt) {
  const Outcome outcome = run(train_ + " --out run --epochs 15");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  for (const char* word : {"Protocol", "NDCG@200", "MRR", "most popular"}) {
    EXPECT_THAT(outcome.out, HasSubstr(word));
  }
  EXPECT_THAT(outcome.err, HasSubstr("tokens/s"));

  const json metrics = json::parse(read("run/metrics.json"));
  EXPECT_GT(metrics["test"]["ndcg@10"], 2 * metrics["most_popular"]["ndcg@10"].get<double>());
  EXPECT_EQ(metrics["epochs"], 15);
  EXPECT_EQ(metrics["evaluations"], 15);
  EXPECT_EQ(metrics["history"][14]["test"], metrics["test"]);
  EXPECT_LT(metrics["history"][14]["loss"], metrics["history"][0]["loss"]);
  for (const char* field : {"train_seconds", "eval_seconds", "device_memory_bytes"}) {
    EXPECT_GT(metrics[field], 0) << field;
  }
}

TEST_F(Train, WritesALogAndAPageInWhichNamesStayText) {
  const json metrics =
      json_of(train_ + " --out '<b>' --epochs 3 --set TrainerArgs.eval_interval_epochs=2");
  expect_a_line_an_epoch("<b>");
  const std::string page = read("<b>/report.html");
  const std::string baseline = fmt::format("{:.4f}", metrics["most_popular"]["mrr"].get<double>());
  for (const char* part : {"&#60;b&#62;", "Training loss", "NDCG@10 by epoch", "tokens a second",
                           "NetworkArgs.num_layers", baseline.c_str()}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  for (const char* part : {"<b>", "<script", "src=", "nan"})
    EXPECT_THAT(page, ::testing::Not(HasSubstr(part)));
}

TEST_F(Train, ResumingDropsWhatTheLogHasPastTheCheckpoint) {
  output_of(train_ + " --out run --epochs 2");
  folder_.write("run/epochs.jsonl", read("run/epochs.jsonl") + R"({"version":1,"epoch":3,"lo)");
  output_of(train_ + " --out run --epochs 4 --resume");
  expect_a_line_an_epoch("run");
  output_of(train_ + " --out run --epochs 1 --overwrite");
  expect_a_line_an_epoch("run");
}

TEST_F(Train, ResumesExactlyAfterCtrlC) {
  expect_exact_resume_after(SIGINT);
}

TEST_F(Train, ResumesExactlyAfterAKill) {
  expect_exact_resume_after(SIGKILL);
}

TEST_F(Train, ResumeStartsOverWithoutACheckpointAndNeedsNoLogWithOne) {
  EXPECT_THAT(run(train_ + " --out run --epochs 1 --resume").err, HasSubstr("starting over"));
  output_of("data synthetic --out other.csv --users 200");
  expect_failure("train --device cpu --out run --resume --data other.csv", 2, "200 users");
  std::filesystem::remove(folder_ / "log.csv");
  EXPECT_EQ(json_of("train --device cpu --out run --resume --epochs 2")["epochs"], 2);
}

TEST_F(Train, OverwritesOnlyWhenAskedAndAbleAndOnlyItsOwnFiles) {
  output_of(train_ + " --out run --epochs 2");
  folder_.write("run/notes.txt", "mine");
  folder_.write("short.csv", "user,item\n1,a\n1,b\n");
  const std::string checkpoint = read("run/checkpoint.safetensors");

  expect_failure(train_ + " --out run", 2, "--overwrite");
  expect_failure(train_ + " --out run --overwrite --set NetworkArgs.layers=1", 2, "num_layers");
  expect_failure("train --device cpu --out run --overwrite --data missing.csv", 2, "missing.csv");
  expect_failure("train --device cpu --out run --overwrite --data short.csv" + kSmall, 2,
                 "3 events");
  EXPECT_TRUE(read("run/checkpoint.safetensors") == checkpoint);

  EXPECT_EQ(json_of(train_ + " --out run --overwrite --epochs 1")["epochs"], 1);
  EXPECT_EQ(read("run/notes.txt"), "mine");
}

TEST_F(Train, FailuresHaveTheirExitStatusAndLeaveNoFolder) {
  expect_failure(train_, 2, "--out");
  expect_failure(train_ + " --out run --epochs 0", 2, "--epochs");
  expect_failure(train_ + " --out run missing.gin", 2, "missing.gin");
  expect_failure(train_ + " --out log.csv", 2, "folder");
  expect_failure(train_ + " --out run --set NetworkArgs.kernel_backend=triton", 2, "cutlass");
  expect_failure(train_ + " --out run --set NetworkArgs.num_position_buckets=5", 2, "at least");
  expect_failure(train_ + " --out run --set OptimizerArgs.learning_rate=1e38", 1, "diverged");
  expect_failure("eval . --device cpu", 2, "no trained run");
  EXPECT_FALSE(exists("run"));
}

TEST_F(Train, ALogWithoutTimesTrainsWithoutTimeBias) {
  const std::string timeless = train_ + " --out run --epochs 1 --columns time=none";
  expect_failure(timeless + " --set NetworkArgs.time_bias=next_event", 2, "needs times");
  EXPECT_THAT(run(timeless).err, HasSubstr("no time bias"));
  EXPECT_EQ(json_of("recommend run --device cpu --user 1")["items"].size(), 10);
}

TEST_F(Train, EveryCommandsHelpHasAnExample) {
  for (const std::string command : {"train", "eval", "recommend", "rank", "export"}) {
    EXPECT_THAT(output_of(command + " --help"), HasSubstr("\n  hastu " + command));
  }
}

TEST_F(Train, WithoutAGpuItStopsBeforeAnyWork) {
  if (has_gpu()) GTEST_SKIP() << "there is a GPU";
  expect_failure("train --data missing.csv --out run", 1, "--device cpu");
  EXPECT_FALSE(exists("run"));
}

TEST_F(Train, AGpuTrainsAModelThatOpensOnTheCpu) {
  if (!has_gpu()) GTEST_SKIP() << "there is no GPU";
  const json trained = json_of("train --data log.csv --out run --epochs 15" + kSmall);
  const double ndcg = trained["test"]["ndcg@10"];
  EXPECT_GT(ndcg, 2 * trained["most_popular"]["ndcg@10"].get<double>());
  EXPECT_NEAR(json_of("eval run")["test"]["ndcg@10"], ndcg, 1e-9);
  // bf16 and fp32 order close scores differently.
  EXPECT_NEAR(json_of("eval run --device cpu")["test"]["ndcg@10"], ndcg, 0.01);
  EXPECT_NEAR(json_of("recommend run --user 1")["scores"][0],
              json_of("recommend run --user 1 --device cpu")["scores"][0], 0.02);
  EXPECT_EQ(json_of("train --out run --resume --epochs 16 --device cpu")["epochs"], 16);
  EXPECT_NEAR(json_of("train --out run --resume --epochs 17")["test"]["ndcg@10"], ndcg, 0.1);
}

// After 20 epochs the paper's code has HR@10 0.174 and NDCG@10 0.091, and most-popular 0.075 and
// 0.041. The floors are about two sampling errors below the former.
TEST_F(Train, LearnsMovieLens100kAsFastAsThePapersCode) {
  const auto path = test_data("data/ml-100k/u.data.xz");
  if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  const json metrics = json_of("train '" HASTU_SOURCE_DIR
                               "/configs/ml-1m.gin' --device cpu --out run --epochs 20 "
                               "--data '" +
                               std::filesystem::absolute(*path).string() + "'");
  EXPECT_GT(metrics["test"]["hr@10"], 0.148);
  EXPECT_GT(metrics["test"]["ndcg@10"], 0.077);
  EXPECT_EQ(metrics["protocol"]["reads_target_time"], true);
}

}  // namespace
}  // namespace hastu::test
