#include "train/schedule.h"

#include <algorithm>

#include "core/portable.h"

namespace hastu::train {
namespace {

constexpr double kFirstSaveSeconds = 1;

}  // namespace

Schedule::Schedule(const Config& config, const TrainerState& state, int64_t windows_an_epoch)
    : config_(config),
      state_(state),
      steps_an_epoch_(ceil_div(windows_an_epoch, config.whole_batch())),
      last_step_(config.last_step(steps_an_epoch_)) {}

int64_t Schedule::epochs() const {
  return ceil_div(last_step_, steps_an_epoch_);
}

bool Schedule::stopped_early() const {
  return state_.steps < last_step_ && state_.out_of_patience(config_.patience);
}

float Schedule::learning_rate() const {
  const auto left = static_cast<float>(epochs() - state_.epochs());
  return config_.step.learning_rate *
         std::min(left / static_cast<float>(config_.decay_epochs.value_or(0) + 1), 1.0F);
}

int64_t Schedule::free_steps() const {
  int64_t steps = last_step_ - state_.steps;
  for (const int interval : {config_.steps_between_logs, config_.steps_between_evaluations,
                             config_.steps_between_checkpoints}) {
    if (interval > 0) steps = std::min(steps, interval - state_.steps % interval);
  }
  return steps;
}

bool Schedule::counts_in_steps() const {
  return config_.max_steps || config_.steps_between_logs > 0 ||
         config_.steps_between_evaluations > 0;
}

bool Schedule::log_due() const {
  return at_multiple_of(config_.steps_between_logs, 0);
}

bool Schedule::evaluation_due() const {
  return state_.steps >= last_step_ ||
         at_multiple_of(config_.steps_between_evaluations, config_.epochs_between_evaluations);
}

bool Schedule::checkpoint_asked_for() const {
  return at_multiple_of(config_.steps_between_checkpoints, config_.epochs_between_checkpoints);
}

bool Schedule::save_needed() const {
  return state_.steps == steps_an_epoch_ || state_.at_best() || checkpoint_asked_for();
}

// The interval doubles from a second up to the configured one, so that a young run cannot lose most
// of its work either.
bool Schedule::save_timely(double seconds_since_start, double seconds_since_save) const {
  const double early_interval = std::max(kFirstSaveSeconds, seconds_since_start / 2);
  return seconds_since_save >=
         std::min<double>(early_interval, config_.seconds_between_checkpoints);
}

bool Schedule::at_multiple_of(int steps, int epochs) const {
  return (steps > 0 && state_.steps % steps == 0) ||
         (epochs > 0 && state_.current.windows == 0 && state_.epochs() % epochs == 0);
}

}  // namespace hastu::train
