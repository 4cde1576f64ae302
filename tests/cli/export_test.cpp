// hastu export, and what the other commands make of its folder.
#include <fmt/format.h>

#include "cli/command.h"
#include "core/files.h"
#include "core/safetensors.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct ModelKind {
  const char* name;
  std::string settings;
  std::string features;  // of a history of two events
  bool ranks = false;
};

class Export : public Command, public ::testing::WithParamInterface<ModelKind> {
 protected:
  void SetUp() override {
    std::string text = "user,item,time,rating,town\n";
    for (int user = 0; user < 12; ++user) {
      for (int event = 0; event < 8; ++event) {
        const int item = (user * 7 + event * 3) % 20;
        text += fmt::format("person-{},i{},{},{},town-{}\n", user, item, 1'700'000'000 + event,
                            1 + item % 5, user % 3);
      }
    }
    folder_.write("private-log.csv", text);
    folder_.write("a.gin", R"(
TrainerArgs.recipe = "fixed"
TrainerArgs.num_epochs = 2
DatasetArgs.dataset_path = "private-log.csv"
DatasetArgs.columns = "label=rating>=4,action=rating,context=town"
DatasetArgs.max_history_seqlen = 6
NetworkArgs.hidden_size = 8
NetworkArgs.kv_channels = 8
NetworkArgs.num_position_buckets = 32
)" + GetParam().settings);
    output_of("train a.gin --device cpu --out run");
    output_of("export run --out model");
  }
};

INSTANTIATE_TEST_SUITE_P(
    , Export,
    ::testing::Values(ModelKind{"Paper", "DatasetArgs.validation = True", " --times 1,2"},
                      ModelKind{"PaperWithFeatures",
                                "NetworkArgs.actions = 'sum'\nNetworkArgs.contexts = 'token'",
                                " --actions 2,5 --contexts town=town-1"},
                      ModelKind{"InStages", "TrainerArgs.recipe = 'auto'",
                                " --actions 2,5 --contexts town=town-1"},
                      ModelKind{"Ranking",
                                "RankingArgs.num_tasks = 1\nDatasetArgs.max_num_candidates = 2",
                                " --actions 2,5 --contexts town=town-1", true}),
    [](const auto& info) { return info.param.name; });

TEST_P(Export, HasNoUsersEventsOrOptimiserAndAnswersAsTheRunDoes) {
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_ / "model"), {}), 1);
  const std::string bytes = read("model/exported.safetensors");
  for (const char* text : {"person-", "private-log"})
    EXPECT_EQ(bytes.find(text), bytes.npos) << text;
  EXPECT_EQ(bytes.find("town-") != bytes.npos, GetParam().features.find("town") != bytes.npos);
  const SafetensorsFile file(folder_ / "model/exported.safetensors");
  for (const auto& [name, tensor] : file.tensors()) {
    EXPECT_THAT(name, Not(HasSubstr("user")));
    if (tensor.bytes() > 0) {
      EXPECT_THAT(name, Not(::testing::ContainsRegex("optimizer|moments|frequencies|last_uses")));
    }
  }

  const std::string history = " --history i1,i4" + GetParam().features;
  const auto expect_same = [&](const std::string& command) {
    const std::string line = command + " --device cpu --json ";
    EXPECT_EQ(output_of(line + "model"), output_of(line + "run")) << command;
  };
  expect_same("rank --candidates i2,i3,new" + history);

  if (!GetParam().ranks) {
    expect_same("recommend" + history);
    expect_same("recommend --all --data private-log.csv");
    expect_failure("recommend model --device cpu --all", 2, "give their log with --data");
  }
  expect_failure("eval model --device cpu --data private-log.csv", 2, "evaluate its run");
  expect_failure("rank model --device cpu --user person-1 --candidates i2", 2, "has no users");
}

// Its optimiser starts afresh, so only at a rate of 0 is the result that of going on from the run.
TEST_P(Export, CanBeTrainedOnAndIsNeverMixedWithARun) {
  const std::string train = "train --device cpu --data private-log.csv --epochs 1 ";
  const std::string rank =
      " --device cpu --json --candidates i2,i3 --history i1,i4" + GetParam().features;
  output_of(train + "--from model --out frozen --set OptimizerArgs.learning_rate=0");
  EXPECT_EQ(output_of("rank frozen" + rank), output_of("rank run" + rank));

  output_of(train + "--from model --out next");
  const std::string next = output_of("rank next" + rank);
  EXPECT_NE(next, output_of("rank run" + rank));
  folder_.write("model/.exported.safetensors.partial-1", "of an export that was killed");
  EXPECT_EQ(json_of("export next --out model")["file"], "model/exported.safetensors");
  EXPECT_FALSE(exists("model/.exported.safetensors.partial-1"));
  EXPECT_EQ(output_of("rank model" + rank), next);

  for (const std::string out : {"run", "next"}) {
    expect_failure("export run --out " + out, 2, "holds a run");
    EXPECT_FALSE(exists(out + "/exported.safetensors"));
  }
  std::filesystem::create_directory(folder_ / "begun");
  const FolderLock of_a_trainer(folder_ / "begun");
  expect_failure("export run --out begun", 2, "another hastu is writing in begun");
  expect_failure(train + "--out model", 2, "already holds");
  expect_failure(train + "--out model --resume", 2, "no checkpoint.safetensors to resume from");
}

}  // namespace
}  // namespace hastu::test
