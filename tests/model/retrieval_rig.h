// Small logs and models for the tests of the learner and of evaluation.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "infer/window_scorer.h"
#include "model/arrays_rig.h"
#include "train/step/learner.h"

namespace hastu::test {

// One window a user: all of that user's events.
struct TinyLog {
  std::vector<int32_t> items;
  std::vector<int64_t> times;
  std::vector<model::Window> windows;

  // User 3 is "user3", and item 7 is "item7", whether or not it occurs.
  data::Interactions interactions(int32_t catalogue) const;
  std::vector<model::Window> tests() const;  // `windows`, each predicting only at its end
};

struct Training {
  Training(const Device& device, const model::ModelConfig& config, const model::StepConfig& steps,
           const TinyLog& log);
  // The model is fitted() to the log.
  Training(const Device& device, const model::ModelConfig& config, const model::StepConfig& steps,
           const data::Interactions& log);

  double epoch(int64_t number, std::span<const model::Window> windows);  // returns the mean loss

  model::Model model;
  model::Events events;
  train::Learner learner;
};

// With the moments, which are read from the learner when they are streamed.
store::OptimizerState state_of(const model::Model& model, const train::Learner& learner);

// Of each window's scored events, by HSTU alone. `events` are those of `log`.
inline std::vector<int32_t> target_ranks(infer::WindowScorer& scorer, const model::Events& events,
                                         const data::Interactions& log,
                                         std::span<const model::Window> windows,
                                         model::Removed removed = model::Removed::kNothing) {
  return scorer.rank(events, infer::predictions_of(log, windows, false), removed).of_targets;
}

// Random items, with gaps from nothing to weeks.
TinyLog random_log(int32_t items, const std::vector<int>& lengths);

model::Schema dense_items(int32_t count);  // and no other feature

// Gives each feature as many values as `log` has of it.
model::ModelConfig fitted(model::ModelConfig config, const data::Interactions& log);

// Padded widths, two heads and both biases. Its norms have a large epsilon, since with a small one
// the gradient spikes wherever attention's output is nearly zero, and no two precisions agree.
model::ModelConfig smooth_config();

// Larger than initial values, so that every term of the model matters. bf16 holds them exactly.
NamedArrays lively_weights(const model::ModelConfig& config);

double dot(const std::vector<float>& a, const std::vector<float>& b);
void expect_near(const NamedArrays& found, const NamedArrays& expected, double relative_error);

// Checks each of the gradients against finite differences.
void expect_slopes(const NamedArrays& weights, const NamedArrays& gradients,
                   const std::function<double(const NamedArrays&)>& loss_of);

}  // namespace hastu::test
