#include "train/training_fixture.h"

#include <sstream>

#include "data/datasets/synthetic.h"
#include "report/reporter.h"
#include "report/text.h"

namespace hastu::train {
namespace {

void expect_same_arrays(const model::Arrays& a, const model::Arrays& b) {
  ASSERT_EQ(a.size(), b.size());
  for (const auto& [name, array] : a) EXPECT_TRUE(array.collect() == b.at(name).collect()) << name;
}

}  // namespace

const Overrides kSmallRetrieval{
    "NetworkArgs.hidden_size=16",         "NetworkArgs.kv_channels=16",
    "DatasetArgs.max_sequence_length=20", "TrainerArgs.num_epochs=3",
    "TrainerArgs.train_batch_size=16",    "RetrievalArgs.num_negatives=8"};

const Overrides kSmallRanking{"RankingArgs.loss_on_history=True",
                              "NetworkArgs.hidden_size=16",
                              "NetworkArgs.kv_channels=16",
                              "NetworkArgs.num_layers=1",
                              "NetworkArgs.num_position_buckets=64",
                              "DatasetArgs.max_history_seqlen=12",
                              "DatasetArgs.max_num_candidates=4",
                              "TrainerArgs.train_batch_size=16",
                              "TrainerArgs.num_epochs=2",
                              "OptimizerArgs.learning_rate=0.01"};

Overrides operator+(Overrides first, const Overrides& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Config config_with(const Overrides& overrides) {
  return config::configure(
      {}, config::read_bindings({}, Overrides{"TrainerArgs.recipe=fixed"} + overrides));
}

Run small_run(const Overrides& overrides) {
  return new_run(config_with(kSmallRetrieval + overrides),
                 data::synthetic_log({.users = 70, .items = 100, .mean_length = 12}), {});
}

Run ranking_run(const Overrides& overrides, data::Interactions log) {
  return new_run(config_with(kSmallRanking + overrides), std::move(log), {});
}

Training::Result Training::train_in(const std::string& name, train::Run run, bool (*should_stop)(),
                                    IfOccupied if_occupied) {
  std::ostringstream notes;
  report::ProgressBar bar(notes, std::nullopt);
  report::Reporter reporter(run, name, bar);
  store::RunFolder folder(scratch_ / name, if_occupied);
  const Summary summary = train(Device::cpu(), run, folder, reporter, should_stop).summary;
  notes_ = notes.str();
  return {summary.finished, summary.finished ? report::to_text(summary) : ""};
}

int Training::train_step_by_step(const std::string& name, train::Run run) {
  int sittings = 1;
  for (bool finished = train_in(name, std::move(run), at_once).finished; !finished; ++sittings) {
    finished = train_in(name, load(name), at_once).finished;
  }
  return sittings;
}

Run Training::load(const std::string& name, const Overrides& overrides) {
  train::Run run = resumed_run(stored(name, store::Which::kLast));
  reconfigure(run, config::read_bindings({}, overrides));
  return run;
}

void Training::expect_same_model(const std::string& name, const std::string& other) {
  const train::Run a = load(name);
  const train::Run b = load(other);
  expect_same_arrays(a.inheritance->weights, b.inheritance->weights);
  expect_same_arrays(a.inheritance->optimizer->second_moments,
                     b.inheritance->optimizer->second_moments);
  EXPECT_TRUE(a.inheritance->tables(nullptr) == b.inheritance->tables(nullptr));
  EXPECT_TRUE(stored(name).signals() == stored(other).signals());
  EXPECT_EQ(a.state.steps, b.state.steps);
  EXPECT_EQ(a.state.finished.back().tokens, b.state.finished.back().tokens);
  EXPECT_EQ(a.state.finished.back().loss(), b.state.finished.back().loss());
}

}  // namespace hastu::train
