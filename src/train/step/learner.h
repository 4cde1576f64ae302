// Training steps of a model: batch assembly, forward, loss, backward and the updates.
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
#include "ops/optim/adamw.h"
#include "store/checkpoint.h"
#include "train/step/gradient_sums.h"
#include "train/step/objective.h"

namespace hastu::train {

// Of the steps since begin_epoch().
struct Progress {
  int64_t tokens = 0;   // that made a prediction
  double loss_sum = 0;  // over those tokens
  // The first step, counted from 1 over the whole run, whose loss was not finite. Neither it nor
  // any later step has changed the weights.
  std::optional<int64_t> diverged_at;
};

class Learner {
 public:
  // Allocates all that a step needs, or throws OutOfMemory. `model` and `events` must outlive it.
  // Only mixed negatives need `training`, which is all the windows of an epoch.
  Learner(model::Model& model, const model::Events& events, const model::StepConfig& config,
          std::span<const model::Window> training = {});
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;

  // Batches are consecutive runs of `windows`; the last may be short. To go on from the middle of
  // an epoch, pass the windows that were left. On a mesh, the replicas share out each batch.
  void begin_epoch(int64_t epoch, std::span<const model::Window> windows);
  int64_t steps_left() const;
  // Does not wait for a GPU. Returns the batch's count of predictions.
  int64_t queue_step();
  void set_learning_rate(float rate);  // for the steps queued from now on

  // These wait for the queued steps.
  Progress progress() const;
  bool is_finite() const;  // whether the dense weights and their second moments all are
  // Without the moments, which can be large and are read where they lie.
  store::OptimizerState export_state() const;
  const Tensor& first_moments() const { return first_moment_; }  // laid out as the weights are
  const Tensor& second_moments() const { return second_moment_; }
  void import_state(const store::OptimizerState& saved,
                    model::Growth growth = model::Growth::kRefused);

 private:
  // This rank's windows of a batch.
  struct Share {
    int64_t first = 0;
    int64_t windows = 0;
    ops::Totals totals;
  };

  Tensor windows_of_step(size_t step) const;
  model::BatchShape shape_of(ops::Totals totals) const;
  void step(model::BatchShape shape);  // on the batch that the encoder holds
  void step_on_mesh(size_t step);
  void backpropagate(model::BatchShape shape, const int32_t* prediction_count);
  void stand_by(const int32_t* prediction_count);  // backpropagate() for a replica with no windows
  void compose_catalogue() const;
  void backpropagate_catalogue() const;
  void count_targets(std::span<const model::Window> training);
  void update_weights();
  bool is_sparse() const { return frequencies_.present(); }
  Tensor dense_part(const Tensor& flat) const;  // all but a table that is updated sparsely
  int32_t* overflow_flag() const;               // null unless the loss is scaled
  ops::StepState* state() const { return state_.data<ops::StepState>(); }
  ops::StepState read_state() const;
  void write_state(const store::OptimizerState& saved, float learning_rate) const;

  const model::Model& model_;
  const model::Events& events_;
  model::StepConfig config_;
  Arena arena_;
  Tensor state_;
  Tensor frequencies_, claims_;  // by item, and only for mixed negatives
  model::Encoder encoder_;
  Objective objective_;
  Tensor losses_, output_gradient_;
  Tensor first_moment_, second_moment_;
  std::map<model::BatchShape, std::function<void()>> graphs_;
  std::optional<GradientSums> sums_;  // on a mesh

  RandomKey epoch_key_;
  std::vector<Share> shares_;
  std::vector<int32_t> predictions_;  // of each whole batch
  Arena epoch_arena_;
  Tensor device_windows_, device_predictions_;
  size_t next_step_ = 0;
};

}  // namespace hastu::train
