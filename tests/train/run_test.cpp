// Going on from a stored run.
#include "train/run.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/error.h"
#include "infer/responder.h"
#include "support/fuzz.h"
#include "train/step/learner.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Stores `file` again with checksums that match, or no check after those would ever see a mutant.
std::string seal(const SafetensorsFile& file, const std::filesystem::path& path,
                 const store::Format& format, const std::string& log_fingerprint = "") {
  store::FileWriter writer;
  for (const auto& [name, tensor] : file.tensors()) {
    if (name != "checksums") writer.add(name, tensor);
  }
  Metadata metadata = file.metadata();
  if (!log_fingerprint.empty()) metadata["log_fingerprint"] = log_fingerprint;
  return writer.write(path, format, metadata);
}

TEST_F(Training, ADamagedFileWithGoodChecksumsIsRefusedOrUsable) {
  train_in("run", ranking_run({"NetworkArgs.hidden_size=2", "NetworkArgs.kv_channels=2",
                               "NetworkArgs.num_position_buckets=2", "TrainerArgs.num_epochs=1",
                               "DatasetArgs.validation=True"},
                              labelled_log(2)));
  stored("run").export_to(scratch_ / "model");
  const auto checkpoint = scratch_ / "run/checkpoint.safetensors";
  const auto events = scratch_ / "run/events.safetensors";
  const auto exported = scratch_ / "model/exported.safetensors";
  const SafetensorsFile good_checkpoint(checkpoint), good_events(events), good_export(exported);
  const auto fuzz_file = [&](const SafetensorsFile& good, const auto& read) {
    const std::span<std::byte> bytes = good.mapping().bytes();
    const test::Corpus corpus{{{reinterpret_cast<const char*>(bytes.data()), bytes.size()}},
                              {"0", "1", "9", "-1", "I32", "\xFF"}};
    test::fuzz(corpus, 400, ".safetensors", [&](const std::string& mutant) {
      read(SafetensorsFile(scratch_.write("mutant.safetensors", mutant)));
    });
  };
  const auto read_run = [&](const SafetensorsFile& model_file, const SafetensorsFile& log_file) {
    seal(model_file, checkpoint, store::kCheckpointFormat,
         seal(log_file, events, store::kEventsFormat));
    const store::StoredModel opened = stored("run", store::Which::kLast);
    EXPECT_LE(opened.read_history("1").user_count(), 1);
    const train::Run run = resumed_run(opened);
    for (const auto& [name, array] : run.inheritance->optimizer->first_moments) array.collect();
    run.inheritance->tables(nullptr);
    const Split split = split_of(run.log, run.config);
    EXPECT_EQ(evaluate_baseline(run.log, split, run.config).protocol.events, split.test.events);
  };
  fuzz_file(good_checkpoint, [&](const SafetensorsFile& file) { read_run(file, good_events); });
  fuzz_file(good_events, [&](const SafetensorsFile& file) { read_run(good_checkpoint, file); });
  fuzz_file(good_export, [&](const SafetensorsFile& file) {
    seal(file, exported, store::kExportFormat);
    const store::StoredModel opened = stored("model");
    for (const auto& [name, array] : opened.weights()) array.collect();
    opened.tables(model::Use::kInference);
  });
}

TEST_F(Training, DamagedSignalsWithGoodChecksumsAreRefusedOrUsable) {
  const auto exported = scratch_ / "model/exported.safetensors";
  store::StoredModel(HASTU_SOURCE_DIR "/tests/stored/staged_run_3").export_to(scratch_ / "model");
  const SafetensorsFile good(exported);
  const std::span<std::byte> bytes = good.mapping().bytes();
  for (const auto& [name, tensor] : good.tensors()) {
    if (!name.starts_with("signals.")) continue;
    for (uint64_t trial = 0; trial < 12; ++trial) {
      const RandomKey key = RandomKey(trial).child(name.size());
      std::string mutant(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      const size_t place = static_cast<const std::byte*>(tensor.data()) - bytes.data() +
                           key.below(0, tensor.bytes());
      mutant[place] = static_cast<char>(key.bits(1));
      seal(SafetensorsFile(scratch_.write("mutant.safetensors", mutant)), exported,
           store::kExportFormat);
      try {
        const store::StoredModel model = stored("model");
        infer::Trained trained{model.load(Device::cpu()), model.vocabulary};
        trained.signals = model.signals();
        infer::Responder responder(std::move(trained), {.top = 10});
        const Request request{.history = {.items = {"i0", "i5", "i9"}}};
        EXPECT_EQ(responder.answer(infer::Action::kRecommend, {&request, 1})[0].items.size(), 10);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::AnyOf(HasSubstr("damaged"), HasSubstr("not numbers")));
      }
    }
  }
}

TEST_F(Training, DenseRowsFollowTheirIdsToANewerLog) {
  const Config config = config_with(kSmallRetrieval);
  train_in("old", new_run(config, log_of({"abcd", "dcba"}), {}));
  const store::StoredModel old = stored("old");
  const data::Interactions newer = log_of({"xdcy", "yaxd"});
  // So that the weights stay as they start.
  const Config frozen = config_with(kSmallRetrieval + Overrides{"OptimizerArgs.learning_rate=0"});
  train::Run run = continued_run(old, frozen, newer, {});

  ASSERT_EQ(run.log.item_count(), 6);
  EXPECT_THAT(run.log.items,
              ::testing::ElementsAre(0, 1, 2, 3, 4, 3, 2, 5, 3, 2, 1, 0, 5, 0, 4, 3));
  const std::string table = "item_embedding.weight";
  const auto old_part = [](const std::vector<float>& values) {
    return std::vector(values.begin(), values.begin() + 4 * 16);
  };
  const auto new_part = [](const std::vector<float>& values) {
    return std::vector(values.begin() + 4 * 16, values.end());
  };
  train_in("new", std::move(run));
  const std::vector<float> rows = stored("new").weights().at(table).collect();
  EXPECT_EQ(old_part(rows), old.weights().at(table).collect());
  EXPECT_GT(test::max_abs(new_part(rows)), 0);
  EXPECT_EQ(stored("new").optimizer()->steps, 2 * old.optimizer()->steps);

  // The moments as the trainer takes them up.
  const train::Run next = continued_run(old, config, newer, {});
  model::Model grown(Device::cpu(), next.config.model, model::Use::kTraining);
  const model::Events events(Device::cpu(), next.config.model, next.log);
  Learner learner(grown, events, next.config.step);
  learner.import_state(*next.inheritance->optimizer, next.inheritance->growth);
  const std::vector<float> moments =
      grown.export_arrays(Device::cpu(), learner.second_moments()).at(table).collect();
  EXPECT_EQ(old_part(moments), old.optimizer()->second_moments.at(table).collect());
  EXPECT_EQ(test::max_abs(new_part(moments)), 0);
  check_same_log(load("new"), newer, "newer.csv");
}

TEST_F(Training, TablesGoOnToANewerLogAndGainItsKeys) {
  train_in("old", ranking_run());
  const embedding::Snapshot old = load("old").inheritance->tables(nullptr).at("item");
  const auto continued = [&](const Overrides& overrides, data::Interactions log) {
    const store::StoredModel earlier = stored("old");
    return continued_run(earlier,
                         config::configure(earlier.config, config::read_bindings({}, overrides)),
                         std::move(log), {});
  };
  train_in("frozen", continued({"OptimizerArgs.learning_rate=0"}, labelled_log(60, 1)));
  const embedding::Snapshot grown = load("frozen").inheritance->tables(nullptr).at("item");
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

  EXPECT_THAT(
      [&] { train_in("wider", continued({"NetworkArgs.hidden_size=32"}, labelled_log())); },
      ThrowsMessage<InputError>(HasSubstr("cannot go on from the checkpoint with these settings")));
  EXPECT_THAT([&] { continued({}, log_of({"abcdefg"})); },
              ThrowsMessage<InputError>(HasSubstr("trained with actions")));
}

}  // namespace
}  // namespace hastu::train
