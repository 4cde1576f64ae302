// A trained model that learns a little more: from some posted events, and as many earlier ones, so
// that it does not forget.
#pragma once

#include <span>
#include <vector>

#include "train/evaluation/timeline.h"
#include "train/run.h"
#include "train/step/learner.h"

namespace hastu::train {

// Those that predict the events from each user's first of `events` to their last.
std::vector<model::Window> windows_over(const Run& run, std::span<const Stamp> events);

class Pupil {
 public:
  // It takes the run's inheritance. `run` must outlive it. Its batches are sized for learning
  // `windows`.
  Pupil(const Device& device, Run& run, std::span<const model::Window> windows);

  // False if the loss or the weights are no longer finite.
  bool learn(std::span<const Stamp> events);

  model::Model& model() { return model_; }
  const model::Events& events() const { return events_; }
  const Learner& learner() const { return learner_; }

 private:
  std::vector<model::Window> reminders(int64_t predictions);

  const Run& run_;
  model::Model model_;
  model::Events events_;
  Learner learner_;
  int passes_ = 0;  // which picks the random draws
};

}  // namespace hastu::train
