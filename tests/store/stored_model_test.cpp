#include "store/stored_model.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <future>

#include "data/small_logs.h"
#include "store/events.h"
#include "store/run_folder.h"
#include "store/state_json.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::store {
namespace {

namespace fs = std::filesystem;
using test::message_of;
using ::testing::AllOf;
using ::testing::HasSubstr;

// A run of a model that has its initial weights.
struct Untrained {
  explicit Untrained(data::Interactions events, const std::string& settings = "")
      : log(std::move(events)),
        vocabulary(model::vocabulary_of(log)),
        config(
            config::fit(config::configure({}, gin::parse(kTiny + settings, "a.gin")), vocabulary)),
        model(Device::cpu(), config.model, model::Use::kTraining) {}

  void save_in(const fs::path& path, const std::string& state = kState) const {
    RunFolder folder(path, RunFolder::IfOccupied::kOverwrite);
    folder.begin_training({}, "");
    const model::Arrays weights = model.export_weights();
    folder.save({{config::to_gin(config), state, vocabulary, weights, model.export_tables()},
                 {9, 512, 7, weights, weights},
                 log.user_ids},
                log);
    folder.publish();
  }

  static inline const std::string kTiny =
      "NetworkArgs.hidden_size = 4\nNetworkArgs.kv_channels = 4\nNetworkArgs.num_layers = 1\n"
      "DatasetArgs.max_history_seqlen = 4\n";
  static inline const std::string kState = to_json({.steps = 9, .current = {.windows = 1}});

  data::Interactions log;
  model::Vocabulary vocabulary;
  config::Config config;
  model::Model model;
};

class Store : public ::testing::Test {
 protected:
  static void expect_equal(const model::Arrays& found, const model::Arrays& expected) {
    ASSERT_EQ(found.size(), expected.size());
    for (const auto& [name, array] : expected) {
      EXPECT_EQ(found.at(name).shape, array.shape) << name;
      EXPECT_TRUE(found.at(name).collect() == array.collect()) << name;
    }
  }

  // Flips a bit in the first tensor whose name starts with `prefix`.
  static void damage(const fs::path& path, const std::string& prefix) {
    const SafetensorsFile file(path);
    *file.tensors().lower_bound(prefix)->second.data<std::byte>() ^= std::byte{1};
    const std::span<const std::byte> bytes = file.mapping().bytes();
    write_atomically(path, std::span(&bytes, 1));
  }

  test::ScratchFolder scratch_;
  const fs::path run_ = scratch_ / "run";
  const fs::path checkpoint_ = run_ / kCheckpointFile;
};

TEST_F(Store, ARunComesBackAsItWasSaved) {
  const Untrained saved(test::labelled_log(5), "NetworkArgs.actions = 'sum'");
  saved.save_in(run_);
  const StoredModel stored(run_);
  EXPECT_EQ(config::to_gin(stored.config), config::to_gin(saved.config));
  EXPECT_EQ(to_json(stored.state), Untrained::kState);
  EXPECT_TRUE(stored.read_log() == saved.log);
  EXPECT_EQ(stored.vocabulary.usual_gap, 1000);
  EXPECT_EQ(stored.vocabulary.highest_label, 3);
  expect_equal(stored.load(Device::cpu())->export_weights(), saved.model.export_weights());
  const OptimizerState optimizer = stored.optimizer().value();
  EXPECT_EQ(optimizer.steps, 9);
  EXPECT_EQ(optimizer.loss_scale, 512);
  EXPECT_EQ(optimizer.steps_at_scale, 7);
  expect_equal(optimizer.second_moments, saved.model.export_weights());
}

TEST_F(Store, AHistoryTooLongForTheHeaderIsStored) {
  const std::string state(SafetensorsFile::kMaxHeaderBytes, 'x');
  Untrained(test::log_of({"abc"})).save_in(run_, state);
  EXPECT_TRUE(read_trainer_state(StoredFile(checkpoint_, kCheckpointFormat)) == state);
}

TEST_F(Store, AUsersHistoryIsTheirPartOfTheLog) {
  const Untrained saved(test::labelled_log(5));
  saved.save_in(run_);
  const StoredModel stored(run_);
  const data::Interactions& log = saved.log;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const auto part_of = [&](const auto& column) {
      return std::vector(column.begin() + log.offsets[user],
                         column.begin() + log.offsets[user + 1]);
    };
    const data::Interactions own = stored.read_history(std::string(log.user_ids[user]));
    EXPECT_EQ(own.offsets, (std::vector<int64_t>{0, log.length(user)}));
    EXPECT_EQ(own.items, part_of(log.items));
    EXPECT_EQ(own.times, part_of(log.times));
    EXPECT_EQ(own.labels, part_of(log.labels));
    EXPECT_EQ(own.actions.value().values, part_of(log.actions->values));
    EXPECT_EQ(own.contexts.at(0).values, std::vector{log.contexts[0].values[user]});
  }
  EXPECT_EQ(stored.read_history("nobody").user_count(), 0);
}

TEST_F(Store, AModelOpensWithoutItsEventsOrItsOptimisersState) {
  const Untrained saved(test::labelled_log(5),  // whose moments fill blocks of their own
                        "NetworkArgs.hidden_size = 128\nNetworkArgs.kv_channels = 128");
  saved.save_in(run_);
  damage(checkpoint_, "optimizer.second_moments.");
  fs::remove(run_ / kEventsFile);

  const StoredModel stored(run_);
  expect_equal(stored.weights(), saved.model.export_weights());
  EXPECT_THAT(message_of([&] { stored.read_history("1"); }), HasSubstr(kEventsFile));
  EXPECT_THAT(message_of([&] { stored.optimizer()->second_moments.begin()->second.collect(); }),
              HasSubstr("checkpoint.safetensors is damaged"));

  damage(checkpoint_, "weights.");
  EXPECT_THAT(message_of([&] { StoredModel(run_).load(Device::cpu()); }),
              HasSubstr("checkpoint.safetensors is damaged"));
}

TEST_F(Store, ADamagedNewerOrMismatchedFileIsNamed) {
  Untrained(test::labelled_log(5)).save_in(run_);
  const SafetensorsFile good(checkpoint_);
  const std::string bytes = read_text(checkpoint_, 1 << 24);
  const auto refused_with = [&](const std::string& fault) {
    EXPECT_THAT(message_of([&] { StoredModel(run_).read_log(); }),
                AllOf(HasSubstr("checkpoint.safetensors"), HasSubstr(fault)));
  };

  write_atomically(checkpoint_, bytes.substr(0, bytes.size() - 100));
  refused_with("cut short");

  write_atomically(checkpoint_, bytes);
  damage(checkpoint_, "weights.");
  refused_with("checksum");

  Metadata newer = good.metadata();
  newer["version"] = std::to_string(kCheckpointFormat.version + 1);
  write_safetensors(checkpoint_, good.tensors(), newer);
  refused_with("format version " + newer["version"]);

  write_safetensors(checkpoint_, good.tensors());
  refused_with("not a hastu-checkpoint");

  write_atomically(checkpoint_, bytes);
  save_events(run_ / kEventsFile, test::labelled_log(6), {});
  refused_with("does not hold the events");
}

TEST_F(Store, DamageToARunOfAnEarlierVersionIsNamed) {
  for (const char* name : {"retrieval_run_1", "ranking_run_2"}) {
    for (const auto& [file, tensor] :
         {std::pair(kCheckpointFile, "weights."), {kEventsFile, "items"}}) {
      fs::remove_all(run_);
      fs::copy(fs::path(HASTU_SOURCE_DIR) / "tests/stored" / name, run_);
      damage(run_ / file, tensor);
      EXPECT_THAT(message_of([&] { StoredModel{run_}; }),
                  HasSubstr(std::string(file) + " is damaged"));
    }
  }
}

TEST_F(Store, AnOpenModelKeepsItsFilesWhenAnotherIsPublished) {
  const Untrained first(test::labelled_log(5));
  first.save_in(run_);
  const StoredModel stored(run_);
  Untrained(test::labelled_log(6), "TrainerArgs.seed = 1").save_in(run_);
  EXPECT_TRUE(stored.read_log() == first.log);
  expect_equal(stored.weights(), first.model.export_weights());
}

TEST_F(Store, AReaderFindsOneWholeRunWhileOthersArePublished) {
  const Untrained first(test::log_of({"ab"})), second(test::log_of({"abc"}));
  first.save_in(run_);
  std::future<void> publishing = std::async(std::launch::async, [&] {
    for (int round = 0; round < 30; ++round) (round % 2 == 0 ? second : first).save_in(run_);
  });
  while (publishing.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    const data::Interactions log = StoredModel(run_).read_log();
    ASSERT_TRUE(log == first.log || log == second.log);
  }
  publishing.get();
}

// A reader that fails tries again only if this has changed.
TEST_F(Store, TheVersionChangesWhenAModelsFilesLeaveTheirPath) {
  Untrained(test::log_of({"ab"})).save_in(run_);
  fs::create_directory(run_ / kCompleteFolder);
  for (const char* file : {kCheckpointFile, kEventsFile}) {
    fs::create_hard_link(run_ / file, run_ / kCompleteFolder / file);
  }
  const std::string version = version_of_model(run_);
  fs::remove_all(run_ / kCompleteFolder);
  EXPECT_NE(version_of_model(run_), version);
}

}  // namespace
}  // namespace hastu::store
