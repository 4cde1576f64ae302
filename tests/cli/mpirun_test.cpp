// hastu train under mpirun, on this machine's CPU.
#include <fmt/format.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "cli/command.h"

namespace hastu::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using nlohmann::json;
using ::testing::HasSubstr;

#ifdef HASTU_LAUNCHER
constexpr std::string_view kLauncher = HASTU_LAUNCHER;
#else
constexpr std::string_view kLauncher;
#endif

const std::string kTrain = "train ranking.gin --device cpu --data ratings.csv --json --out ";
const std::string kResume = "train --device cpu --resume --json --out ";
const std::string kSplitHeads = " --set TensorModelParallelArgs.tensor_model_parallel_size=2";

class Mpirun : public Command {
 protected:
  void SetUp() override {
    if (kLauncher.empty()) GTEST_SKIP() << "hastu was built without MPI";
    std::string text = "user,item,time,rating\n";
    for (int user = 0; user < 41; ++user) {
      for (int event = 0; event < 5 + user % 9; ++event) {
        const int item = (user * 7 + event * event) % 23;
        text += fmt::format("{},{},{},{}\n", user, item, 1'700'000'000 + event,
                            1 + (item + user * event % 3) % 5);
      }
    }
    folder_.write("ratings.csv", text);
    folder_.write("ranking.gin", R"(
TrainerArgs.recipe = "fixed"
TrainerArgs.train_batch_size = 8
DatasetArgs.columns = "label=rating>=4,action=rating"
DatasetArgs.max_history_seqlen = 8
DatasetArgs.max_num_candidates = 2
NetworkArgs.hidden_size = 16
NetworkArgs.num_attention_heads = 2
NetworkArgs.kv_channels = 8
NetworkArgs.num_position_buckets = 32
RankingArgs.prediction_head_act_type = "gelu"
)");
  }

  Process start(int ranks, const std::string& arguments) const {
    return {folder_ / "", arguments, fmt::format("{} {}", kLauncher, ranks)};
  }

  json json_on(int ranks, const std::string& arguments) const {
    const Outcome outcome = ranks == 1 ? run(arguments) : start(ranks, arguments).wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return json::parse(outcome.out);  // so only one rank has printed it
  }

  // Once the job has saved a checkpoint.
  pid_t process_of(const Process& job, int rank) const {
    EXPECT_TRUE(eventually([&] { return exists("run/metrics.json"); })) << job.errors();
    const std::string err = job.errors();
    const std::string words = fmt::format("rank {} is process ", rank);
    if (err.find(words) == std::string::npos) throw std::runtime_error("no ranks in: " + err);
    return std::stoi(err.substr(err.find(words) + words.size()));
  }

  bool is_saving() const {
    return std::ranges::any_of(fs::directory_iterator(folder_ / "run"), [](const auto& entry) {
      return entry.path().filename().string().starts_with(".checkpoint.safetensors.partial");
    });
  }

  static void expect_same_run(const json& found, const json& expected) {
    ASSERT_EQ(found["history"].size(), expected["history"].size());
    for (size_t epoch = 0; epoch < found["history"].size(); ++epoch) {
      EXPECT_NEAR(found["history"][epoch]["loss"], expected["history"][epoch]["loss"], 2e-6);
    }
    EXPECT_EQ(found["test"]["auc"], expected["test"]["auc"]);
    EXPECT_EQ(found["tables"], expected["tables"]);
  }
};

TEST_F(Mpirun, ACheckpointOfFourRanksResumesOnOneTwoAndThree) {
  const json unbroken = json_on(1, kTrain + "unbroken --epochs 4");
  const json begun = json_on(4, kTrain + "run --epochs 2" + kSplitHeads);
  EXPECT_THAT(begun["device"], HasSubstr("4 ranks (2 replicas of 2 parts)"));
  EXPECT_EQ(json_of("eval run --device cpu")["test"]["auc"], begun["test"]["auc"]);
  for (const int ranks : {1, 2, 3}) {
    SCOPED_TRACE(ranks);
    const std::string copy = fmt::format("on{}", ranks);
    fs::copy(folder_ / "run", folder_ / copy);
    expect_same_run(json_on(ranks, kResume + copy + " --epochs 4"), unbroken);
  }
}

// Each rank holds a third of the items. The checkpoints are one process's all the same.
TEST_F(Mpirun, AShardedTableWithFeaturesIsSavedAndResumed) {
  std::string items = "item,shelf,vector\n";
  for (int item = 0; item < 23; ++item) {
    items += fmt::format("{},s{},\"[{}.5, -{}.25, 0.1]\"\n", item, item % 4, item % 5, item % 3);
  }
  folder_.write("items.csv", items);
  const std::string train =
      "train --device cpu --data ratings.csv --items items.csv --json --epochs 2 "
      "--set NetworkArgs.hidden_size=8 --set TrainerArgs.train_batch_size=1 "
      "--set RetrievalArgs.negatives_from=mixed --set RetrievalArgs.num_negatives=16 --out ";
  const std::string in_fp32 = " --set TrainerArgs.recipe=fixed";
  const json alone = json_on(1, train + "alone" + in_fp32);
  const json shared = json_on(3, train + "shared" + in_fp32);
  EXPECT_NEAR(shared["history"][1]["loss"], alone["history"][1]["loss"], 2e-6);
  EXPECT_EQ(shared["test"], alone["test"]);
  EXPECT_EQ(json_of("recommend shared --user 3 --device cpu")["items"],
            json_of("recommend alone --user 3 --device cpu")["items"]);

  const json sharded = json_on(3, train + "run");  // in stages
  EXPECT_EQ(json_on(2, kResume + "run")["test"], sharded["test"]);
}

// Resuming a finished run tests its tested model again, which any number of ranks must do alike.
TEST_F(Mpirun, TrainsInStagesWithCountedSignals) {
  const std::string stages = " --overwrite --epochs 3 --set TrainerArgs.early_stopping_patience=1";
  const std::string ranking = kTrain + "run --set TrainerArgs.recipe=auto" + kSplitHeads + stages;
  const std::string retrieval =
      "train --device cpu --data ratings.csv --json --out run --set NetworkArgs.hidden_size=8" +
      stages;
  for (const std::string& train : {ranking, retrieval}) {
    const json trained = json_on(2, train);
    EXPECT_EQ(trained["earlier_stages"].size(), 2);
    EXPECT_THAT(read("run/checkpoint.safetensors"), HasSubstr("signals.combiners"));
    const char* figure = trained["test"].contains("auc") ? "/test/auc/0" : "/test/mrr";
    for (const int ranks : {1, 2}) {
      EXPECT_NEAR(json_on(ranks, kResume + "run")[json::json_pointer(figure)],
                  trained[json::json_pointer(figure)], 1e-9);
    }
  }
}

TEST_F(Mpirun, ARankThatIsKilledInMidSaveLosesNothingThatWasSaved) {
  Process job = start(2, kTrain + "run --epochs 9999 --set TrainerArgs.ckpt_save_interval=1");
  const pid_t writer = process_of(job, 0);
  ASSERT_TRUE(eventually(
      [&] {
        if (!is_saving()) return false;
        kill(writer, SIGSTOP);
        std::this_thread::sleep_for(50ms);
        if (is_saving()) return true;
        kill(writer, SIGCONT);
        return false;
      },
      /*pause=*/200us));
  const std::string saved = read("run/checkpoint.safetensors");
  kill(writer, SIGKILL);
  const Outcome outcome = job.wait();
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, ::testing::AnyOf(HasSubstr("process rank 0"),  // Open MPI's words
                                            HasSubstr(fmt::format("PID {}", writer))));
  EXPECT_TRUE(read("run/checkpoint.safetensors") == saved);

  const std::string epochs =
      fmt::format(" --epochs {}", json::parse(read("run/metrics.json"))["epochs"].get<int>() + 2);
  expect_same_run(json_on(2, kResume + "run" + epochs), json_on(1, kTrain + "unbroken" + epochs));
  EXPECT_FALSE(is_saving());
}

TEST_F(Mpirun, ARankThatStallsIsNamed) {
  Process job = start(2, kTrain + "run --epochs 9999 --rank-timeout 3");
  kill(process_of(job, 1), SIGSTOP);
  const auto stopped_at = std::chrono::steady_clock::now();
  const Outcome outcome = job.wait();
  EXPECT_LT(std::chrono::steady_clock::now() - stopped_at, 20s);
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              ::testing::ContainsRegex("stalled for 3 s.*rank 1 on .* does not answer"));
}

TEST_F(Mpirun, ASignalToOneRankSavesAndStopsAll) {
  Process job = start(2, kTrain + "run --epochs 9999");
  kill(process_of(job, 1), SIGTERM);
  EXPECT_THAT(job.wait().err, HasSubstr("interrupted; --resume goes on from there"));
}

TEST_F(Mpirun, AnImpossibleLayoutIsRefusedOnce) {
  const Outcome outcome = start(3, kTrain + "run" + kSplitHeads).wait();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("is 2, and must divide the count of ranks, 3"));
  EXPECT_EQ(outcome.err.find("hastu: "), outcome.err.rfind("hastu: "));
  EXPECT_FALSE(exists("run"));
}

TEST_F(Mpirun, OnlyAJobNeedsThePlugIn) {
  const std::string absent = "env HASTU_MPI_PLUGIN=absent.so";
  const std::string train = kTrain + "run --epochs 1";
  EXPECT_THAT(Process(folder_ / "", train, absent + " PMI_SIZE=2").wait().err,
              HasSubstr("needs the MPI plug-in"));
  EXPECT_EQ(Process(folder_ / "", train, absent).wait().status, 0);
}

}  // namespace
}  // namespace hastu::test
