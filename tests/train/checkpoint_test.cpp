// Stored runs: old ones, damaged ones, and going on from one.
#include <gmock/gmock.h>

#include <algorithm>

#include "core/error.h"
#include "data/datasets/synthetic.h"
#include "store/file.h"
#include "support/fuzz.h"
#include "train/recommender.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// The last hastu that wrote version 1 trained this run on its synthetic log, for two epochs. The
// figures here are what it printed, and its loss when it went on for a third.
TEST_F(Training, FormatVersion1OpensAndResumes) {
  fs::copy(HASTU_SOURCE_DIR "/tests/stored/retrieval_run_1", scratch_ / "run");
  ASSERT_EQ(SafetensorsFile(scratch_ / "run/checkpoint.safetensors").metadata("version"), "1");
  const train::Run run = load_run(scratch_ / "run");
  const auto model = load_model(Device::cpu(), run);
  EXPECT_EQ(evaluate(*model, run.config, run.log).model, run.state.latest->measurement);
  const model::Recommendation best = Recommender(*model, run.log, {.top = 3}).for_users(0, 1)[0];
  EXPECT_EQ(run.log.item_ids[best.items[0]], "opera-8");
  EXPECT_LT(test::max_difference(best.scores, {0.72977173F, 0.57462305F, 0.55464065F}), 1e-5);

  train_in("run", load("run", {"TrainerArgs.num_epochs=3"}));
  const TrainerState state = load("run").state;
  EXPECT_NEAR(state.finished[2].loss(), 6.5763016, 1e-4);
  EXPECT_EQ(state.evaluations, 3);
}

TEST_F(Training, ACheckpointKeepsFeaturesLabelsAndTheLossScale) {
  train_in("run", ranking_run());
  train::Run run = load("run");
  EXPECT_TRUE(run.log == labelled_log());
  run.checkpoint.optimizer.loss_scale = 512;
  run.checkpoint.optimizer.steps_at_scale = 7;
  RunFolder(scratch_ / "run", IfOccupied::kResume).save(run, run.checkpoint);
  EXPECT_EQ(load("run").checkpoint.optimizer.loss_scale, 512);
  EXPECT_EQ(load("run").checkpoint.optimizer.steps_at_scale, 7);
}

TEST_F(Training, AHistoryTooLongForTheHeaderIsStored) {
  const data::Interactions log = log_of({"abc"});
  const model::Checkpoint checkpoint{
      .trainer_state = std::string(SafetensorsFile::kMaxHeaderBytes, 'x'),
      .log_fingerprint = model::save_events(scratch_ / "events", log),
      .weights = {{"bias", {{1}, {0.5F}}}}};
  model::save_checkpoint(scratch_ / "checkpoint", checkpoint, log);
  EXPECT_TRUE(model::load_checkpoint(scratch_ / "checkpoint", scratch_ / "events")
                  .checkpoint.trainer_state == checkpoint.trainer_state);
}

TEST_F(Training, ADamagedNewerOrMismatchedFileIsNamed) {
  train_in("run", small_run());
  const fs::path path = scratch_ / "run/checkpoint.safetensors";
  const SafetensorsFile good(path);
  const std::string bytes = read_text(path, 1 << 24);
  const auto refused_with = [&](const std::string& fault) {
    EXPECT_THAT([&] { load("run"); }, ThrowsMessage<InputError>(AllOf(
                                          HasSubstr("checkpoint.safetensors"), HasSubstr(fault))));
  };

  write_atomically(path, bytes.substr(0, bytes.size() - 100));
  refused_with("cut short");

  std::string flipped = bytes;
  flipped[flipped.size() / 2] ^= 1;
  write_atomically(path, flipped);
  refused_with("checksum");

  Metadata newer = good.metadata();
  newer["version"] = "3";
  write_safetensors(path, good.tensors(), newer);
  refused_with("format version 3");

  write_safetensors(path, good.tensors());
  refused_with("not a hastu-checkpoint");

  write_atomically(path, bytes);
  model::save_events(scratch_ / "run/events.safetensors", data::synthetic_log({.users = 70}));
  refused_with("does not hold the events");
}

// A mutant gets a checksum that matches, or no check after that one would ever see it.
TEST_F(Training, ADamagedFileWithAGoodChecksumIsRefusedOrUsable) {
  train_in("run", ranking_run({"NetworkArgs.hidden_size=2", "NetworkArgs.kv_channels=2",
                               "NetworkArgs.num_position_buckets=2", "TrainerArgs.num_epochs=1",
                               "DatasetArgs.validation=True"},
                              labelled_log(2)));
  const fs::path checkpoint = scratch_ / "run/checkpoint.safetensors";
  const fs::path events = scratch_ / "run/events.safetensors";
  const SafetensorsFile good_checkpoint(checkpoint), good_events(events);
  const auto seal = [&](const SafetensorsFile& model_file, const SafetensorsFile& log_file) {
    Metadata metadata = model_file.metadata();
    metadata["log_fingerprint"] =
        model::stored::write_file(events, "hastu-events", log_file.tensors(), {});
    model::stored::write_file(checkpoint, "hastu-checkpoint", model_file.tensors(), metadata);
  };
  const auto fuzz_file = [&](const fs::path& path) {
    seal(good_checkpoint, good_events);
    const test::Corpus corpus{{read_text(path, 1 << 20)}, {"0", "1", "9", "-1", "I32", "\xFF"}};
    test::fuzz(corpus, 400, ".safetensors", [&](const std::string& bytes) {
      const SafetensorsFile mutant(scratch_.write("mutant.safetensors", bytes));
      seal(path == checkpoint ? mutant : good_checkpoint, path == events ? mutant : good_events);
      const train::Run run = load_run(scratch_ / "run", Stored::kLast);
      const Split split = split_of(run.log, run.config);
      EXPECT_EQ(evaluate_baseline(run.log, split, run.config).protocol.events, split.test.events);
    });
  };
  fuzz_file(checkpoint);
  fuzz_file(events);
}

TEST_F(Training, DenseRowsFollowTheirIdsToANewerLog) {
  const Config config = config_with(kSmallRetrieval);
  train_in("old", new_run(config, log_of({"abcd", "dcba"}), {}));
  const model::Checkpoint old = load("old").checkpoint;
  const data::Interactions newer = log_of({"xdcy", "yaxd"});
  train::Run run = continued_run(load("old"), config, newer, {});

  ASSERT_EQ(run.log.item_count(), 6);
  EXPECT_THAT(run.log.items, ::testing::ElementsAre(4, 3, 2, 5, 5, 0, 4, 3));
  const std::string table = "item_embedding.weight";
  const auto old_part = [](const std::vector<float>& values) {
    return std::vector(values.begin(), values.begin() + 4 * 16);
  };
  const auto new_part = [](const std::vector<float>& values) {
    return std::vector(values.begin() + 4 * 16, values.end());
  };
  const std::vector<float> rows = run.checkpoint.weights.at(table).values;
  const std::vector<float> moments = run.checkpoint.optimizer.second_moments.at(table).values;
  EXPECT_EQ(old_part(rows), old.weights.at(table).values);
  EXPECT_EQ(old_part(moments), old.optimizer.second_moments.at(table).values);
  EXPECT_GT(test::max_abs(new_part(rows)), 0);
  EXPECT_EQ(test::max_abs(new_part(moments)), 0);

  train_in("new", std::move(run));
  EXPECT_EQ(load("new").checkpoint.optimizer.steps, 2 * old.optimizer.steps);
  check_same_log(load("new"), newer, "newer.csv");
}

TEST_F(Training, TablesGoOnToANewerLogAndGainItsKeys) {
  train_in("old", ranking_run());
  const embedding::Snapshot old = load("old").checkpoint.tables.at("item");
  const auto continued = [&](const Overrides& overrides, data::Interactions log) {
    const train::Run earlier = load("old");
    return continued_run(earlier, configure(earlier.config, read_bindings({}, overrides)),
                         std::move(log), {});
  };
  train_in("frozen", continued({"OptimizerArgs.learning_rate=0"}, labelled_log(60, 1)));
  const embedding::Snapshot grown = load("frozen").checkpoint.tables.at("item");
  EXPECT_EQ(old.keys.size(), 40);
  ASSERT_EQ(grown.keys.size(), 50);
  for (size_t index = 0; index < old.keys.size(); ++index) {
    const auto place = std::ranges::find(grown.keys, old.keys[index]) - grown.keys.begin();
    ASSERT_LT(place, 50);
    EXPECT_TRUE(
        std::equal(&old.rows[16 * index], &old.rows[16 * index] + 16, &grown.rows[16 * place]));
  }

  train_in("unbroken", continued({}, labelled_log(60, 1)));
  train_step_by_step("broken", continued({}, labelled_log(60, 1)));
  expect_same_model("unbroken", "broken");

  EXPECT_THAT([&] { train_in("wider", continued({"NetworkArgs.hidden_size=32"}, labelled_log())); },
              ThrowsMessage<InputError>(HasSubstr("does not fit these settings")));
  EXPECT_THAT([&] { continued({}, log_of({"abcdefg"})); },
              ThrowsMessage<InputError>(HasSubstr("trained with actions")));
}

}  // namespace
}  // namespace hastu::train
