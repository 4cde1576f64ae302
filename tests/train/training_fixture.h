// Small runs of both kinds, trained in a scratch folder.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "data/small_logs.h"
#include "support/fixtures.h"
#include "train/trainer.h"

namespace hastu::train {

using test::labelled_log;
using test::log_of;

using Overrides = std::vector<std::string>;

Overrides operator+(Overrides first, const Overrides& second);
Config config_with(const Overrides& overrides);  // of the fixed recipe, unless they name another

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
  using IfOccupied = store::RunFolder::IfOccupied;

  struct Result {
    bool finished;
    std::string text;  // that the command prints for a finished run
  };

  Result train_in(const std::string& name, train::Run run, bool (*should_stop)() = never,
                  IfOccupied if_occupied = IfOccupied::kResume);
  // Stops after each step and goes on from the folder. Returns the number of sittings.
  int train_step_by_step(const std::string& name, train::Run run);

  store::StoredModel stored(const std::string& name, store::Which which = store::Which::kBest) {
    return store::StoredModel(scratch_ / name, which);
  }
  train::Run load(const std::string& name, const Overrides& overrides = {});  // the last checkpoint
  store::Metrics latest_test(const std::string& name) {
    return load(name).state.latest->measurement.test;
  }
  void expect_same_model(const std::string& name, const std::string& other);

  test::ScratchFolder scratch_;
  std::string notes_;  // what the latest training printed
};

}  // namespace hastu::train
