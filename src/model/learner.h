// Training steps of a retrieval model: batch assembly, forward, loss, backward and AdamW.
//
//   learner.begin_epoch(epoch, shuffled_windows);
//   while (learner.steps_left() > 0) learner.queue_step();
//   const Progress progress = learner.progress();
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/encoder.h"
#include "model/events.h"
#include "model/model.h"
#include "ops/adamw.h"
#include "ops/softmax_loss.h"

namespace hastu::model {

// Of the steps since begin_epoch().
struct Progress {
  int64_t tokens = 0;
  double loss_sum = 0;  // over those tokens
  // The first step, counted from 1 over the whole run, whose loss was not finite. Neither it nor
  // any later step has changed the weights.
  std::optional<int64_t> diverged_at;
};

struct OptimizerState {
  int64_t steps = 0;
  float loss_scale = 0;                       // under Precision::kFloat16; 0 for the initial one
  int64_t steps_at_scale = 0;                 // since it last changed
  NamedArrays first_moments, second_moments;  // named and shaped like the weights
};

class Learner {
 public:
  // Allocates all that a step needs, or throws OutOfMemory. `model` and `events` must outlive it.
  Learner(Model& model, const Events& events, const StepConfig& config);

  // Batches are consecutive runs of `windows`; the last may be short. To go on from the middle of
  // an epoch, pass the windows that were left.
  void begin_epoch(int64_t epoch, std::span<const Window> windows);
  int64_t steps_left() const;
  // Does not wait for a GPU. Returns the batch's token count.
  int64_t queue_step();
  void set_learning_rate(float rate);  // for the steps queued from now on

  // These wait for the queued steps.
  Progress progress() const;
  OptimizerState export_state() const;
  void import_state(const OptimizerState& saved);

 private:
  void step(int rows) const;  // on the batch that the encoder holds
  ops::StepState* state() const { return state_.data<ops::StepState>(); }
  ops::StepState read_state() const;

  const Model& model_;
  const Events& events_;
  StepConfig config_;
  Arena arena_;
  Encoder encoder_;
  std::function<void(const ops::LossProblem&)> loss_;
  Tensor users_, catalogue_;  // unit vectors
  Tensor losses_, user_gradient_;
  Tensor first_moment_, second_moment_, state_;
  std::map<int, std::function<void()>> graphs_;  // by row count

  RandomKey epoch_key_;
  std::vector<ops::PlacedWindow> windows_;
  Arena epoch_arena_;
  Tensor device_windows_;
  size_t next_window_ = 0;
};

}  // namespace hastu::model
