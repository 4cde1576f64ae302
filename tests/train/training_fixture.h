// Small runs of both kinds, trained in a scratch folder.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/fixtures.h"
#include "train/trainer.h"

namespace hastu::train {

using Overrides = std::vector<std::string>;

Overrides operator+(Overrides first, const Overrides& second);
Config config_with(const Overrides& overrides);

// One user a string, and one item a letter. A capital has the label 1.
data::Interactions log_of(const std::vector<std::string>& histories);

// Synthetic, with two tasks and a context. Nine times in ten, task 0 follows from the item, and
// task 1 from a trait of the user that only the earlier actions show. An action is its label.
data::Interactions labelled_log(int users = 60, uint64_t seed = 0);

extern const Overrides kSmallRetrieval, kSmallRanking;
Run small_run(const Overrides& overrides = {});
Run ranking_run(const Overrides& overrides = {}, data::Interactions log = labelled_log());

inline bool never() {
  return false;
}
inline bool at_once() {
  return true;
}

class Training : public ::testing::Test {
 protected:
  using IfOccupied = RunFolder::IfOccupied;

  TrainingResult train_in(const std::string& name, train::Run run, bool (*should_stop)() = never,
                          IfOccupied if_occupied = IfOccupied::kResume);
  // Stops after each step and goes on from the folder. Returns the number of sittings.
  int train_step_by_step(const std::string& name, train::Run run);

  train::Run load(const std::string& name, const Overrides& overrides = {});  // the last checkpoint
  Metrics latest_test(const std::string& name) { return load(name).state.latest->measurement.test; }
  void expect_same_model(const std::string& name, const std::string& other);

  test::ScratchFolder scratch_;
  std::string notes_;  // what the latest training printed
};

}  // namespace hastu::train
