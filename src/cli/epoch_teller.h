// A reporter that also tells the command's caller of each epoch, as epochs.jsonl has it.
#pragma once

#include "cli/caller.h"
#include "report/reporter.h"
#include "store/state_json.h"

namespace hastu::cli {

class EpochTeller : public report::Reporter {
 public:
  EpochTeller(const train::Run& run, std::string name, report::ProgressBar& bar)
      : Reporter(run, std::move(name), bar), state_(run.state) {}

  void advanced(const train::Pace& pace) override {
    Reporter::advanced(pace);
    if (!has_caller() || state_.current.windows > 0) return;
    Json epoch{{"stage", name_of(state_.stage)}};
    epoch.update(store::epoch_entry(state_.finished, state_.finished.size() - 1));
    tell_caller({{"epoch", epoch}});
  }

 private:
  const store::TrainerState& state_;
};

}  // namespace hastu::cli
