// When a run ends, and when on the way it logs, evaluates and saves.
#pragma once

#include <cstdint>

#include "store/trainer_state.h"

namespace hastu::train {

using config::Config;
using store::TrainerState;

// Its answers are about the step that `state` has just taken. Both arguments must outlive it.
class Schedule {
 public:
  Schedule(const Config& config, const TrainerState& state, int64_t windows_an_epoch);

  int64_t epochs() const;  // that the run begins, if it does not stop early
  int64_t last_step() const { return last_step_; }
  bool stopped_early() const;
  bool finished() const { return state_.steps >= last_step_ || stopped_early(); }

  float learning_rate() const;  // of the epoch under way

  // The steps that may be taken before something can be due, other than the end of an epoch.
  int64_t free_steps() const;

  bool counts_in_steps() const;  // whether TrainerState::intervals are kept
  bool log_due() const;
  bool evaluation_due() const;
  bool checkpoint_asked_for() const;  // by an interval of steps or of epochs
  bool save_needed() const;           // whatever the clock says
  bool save_timely(double seconds_since_start, double seconds_since_save) const;

 private:
  bool at_multiple_of(int steps, int epochs) const;

  const Config& config_;
  const TrainerState& state_;
  int64_t steps_an_epoch_;
  int64_t last_step_;
};

}  // namespace hastu::train
