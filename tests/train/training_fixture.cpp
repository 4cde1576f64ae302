#include "train/training_fixture.h"

#include <cctype>
#include <sstream>

#include "core/random.h"
#include "data/datasets/synthetic.h"

namespace hastu::train {
namespace {

void expect_same_arrays(const model::NamedArrays& a, const model::NamedArrays& b) {
  ASSERT_EQ(a.size(), b.size());
  for (const auto& [name, array] : a) EXPECT_TRUE(array.values == b.at(name).values) << name;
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
  return configure({}, read_bindings({}, overrides));
}

data::Interactions log_of(const std::vector<std::string>& histories) {
  data::Interactions log{.tasks = {"capital"}};
  for (const std::string& history : histories) {
    log.user_ids.add(std::to_string(log.user_count()));
    for (const char letter : history) {
      log.items.push_back(
          log.item_ids.add(std::string(1, static_cast<char>(std::tolower(letter)))));
      log.labels.push_back(std::isupper(letter) != 0 ? 1 : 0);
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

data::Interactions labelled_log(int users, uint64_t seed) {
  constexpr int kItems = 40;
  data::Interactions log{.actions = data::Feature{.name = "reaction"},
                         .contexts = {{.name = "country"}},
                         .tasks = {"by_item", "by_user"}};
  for (int user = 0; user < users; ++user) {
    const RandomKey key = RandomKey(seed).child(user);
    log.user_ids.add(std::to_string(seed * 1000 + user));
    log.contexts[0].values.push_back(log.contexts[0].ids.add(std::to_string(key.below(0, 3))));
    const uint32_t trait = key.below(1, 2);
    for (uint32_t event = 0; event < 14 + key.below(2, 10); ++event) {
      const RandomKey draws = key.child(10 + event);
      const uint32_t item = draws.below(0, kItems) + 10 * seed;  // a later seed has new items
      const uint32_t noise = (draws.uniform(1) < 0.1 ? 1 : 0) + (draws.uniform(2) < 0.1 ? 2 : 0);
      log.items.push_back(log.item_ids.add("item" + std::to_string(item)));
      log.times.push_back(1000 * event + user);
      log.labels.push_back(static_cast<int32_t>((item % 2 + 2 * trait) ^ noise));
      log.actions->values.push_back(log.actions->ids.add(std::to_string(log.labels.back())));
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

Run small_run(const Overrides& overrides) {
  return new_run(config_with(kSmallRetrieval + overrides),
                 data::synthetic_log({.users = 70, .items = 100, .mean_length = 12}), {});
}

Run ranking_run(const Overrides& overrides, data::Interactions log) {
  return new_run(config_with(kSmallRanking + overrides), std::move(log), {});
}

TrainingResult Training::train_in(const std::string& name, train::Run run, bool (*should_stop)(),
                                  IfOccupied if_occupied) {
  std::ostringstream notes;
  ProgressBar bar(notes, std::nullopt);
  RunFolder folder(scratch_ / name, if_occupied);
  TrainingResult result = train(Device::cpu(), run, folder, bar, should_stop);
  notes_ = notes.str();
  return result;
}

int Training::train_step_by_step(const std::string& name, train::Run run) {
  int sittings = 1;
  for (bool finished = train_in(name, std::move(run), at_once).finished; !finished; ++sittings) {
    finished = train_in(name, load(name), at_once).finished;
  }
  return sittings;
}

Run Training::load(const std::string& name, const Overrides& overrides) {
  train::Run run = load_run(scratch_ / name, Stored::kLast);
  reconfigure(run, read_bindings({}, overrides));
  return run;
}

void Training::expect_same_model(const std::string& name, const std::string& other) {
  const train::Run a = load(name);
  const train::Run b = load(other);
  expect_same_arrays(a.checkpoint.weights, b.checkpoint.weights);
  expect_same_arrays(a.checkpoint.optimizer.second_moments, b.checkpoint.optimizer.second_moments);
  EXPECT_TRUE(a.checkpoint.tables == b.checkpoint.tables);
  EXPECT_EQ(a.state.steps, b.state.steps);
  EXPECT_EQ(a.state.finished.back().tokens, b.state.finished.back().tokens);
  EXPECT_EQ(a.state.finished.back().loss(), b.state.finished.back().loss());
}

}  // namespace hastu::train
