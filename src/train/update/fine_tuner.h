// Fine-tunes a trained model on posted events, and replays some earlier ones so that it does not
// forget.
#pragma once

#include <span>
#include <vector>

#include "train/evaluation/timeline.h"
#include "train/run.h"
#include "train/step/learner.h"

namespace hastu::train {

// Windows that predict the events from each user's first of `events` to their last. For a ranking
// model only those with labels count.
HeldOut windows_over(const Run& run, std::span<const Stamp> events);

class FineTuner {
 public:
  // Takes the weights out of run.inheritance, which has rows for the first `old_items` items. `run`
  // must outlive it, and its learnt_events end before `posted`. Batches are sized for `posted`.
  FineTuner(const Device& device, Run& run, int32_t old_items, std::span<const Stamp> posted);

  // False if the loss or the weights are no longer finite.
  bool learn(std::span<const Stamp> events);

  model::Model& model() { return model_; }
  const model::Events& events() const { return events_; }
  const Learner& learner() const { return learner_; }

 private:
  Learner learner_for(std::span<const Stamp> posted);
  std::vector<model::Window> with_replay(const HeldOut& own) const;

  const Run& run_;
  model::Model model_;
  model::Events events_;
  int passes_;  // numbers the passes of all updates, and so seeds their random draws
  Learner learner_;
};

}  // namespace hastu::train
