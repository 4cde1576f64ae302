// Small logs and models for the tests of the learner and the retriever.
#pragma once

#include <vector>

#include "train/step/learner.h"
#include "model/retriever.h"

namespace hastu::test {

// One window a user: all of that user's events.
struct TinyLog {
  std::vector<int32_t> items;
  std::vector<int64_t> times;
  std::vector<model::Window> windows;

  model::Query query_of(const model::Window& window) const;
  std::vector<model::Window> tests() const;  // `windows`, each predicting only at its end
};

struct Training {
  Training(const Device& device, const model::ModelConfig& config, const model::StepConfig& steps,
           const TinyLog& log);
  Training(const Device& device, const model::ModelConfig& config, const model::StepConfig& steps,
           const data::Interactions& log);

  double epoch(int64_t number, std::span<const model::Window> windows);  // returns the mean loss

  model::Model model;
  model::Events events;
  model::Learner learner;
};

// Random items, with gaps from nothing to weeks.
TinyLog random_log(int32_t items, const std::vector<int>& lengths);

// Padded widths, two heads and both biases. Its norms have a large epsilon, since with a small one
// the gradient spikes wherever attention's output is nearly zero, and no two precisions agree.
model::ModelConfig smooth_config();

// Larger than initial values, so that every term of the model matters. bf16 holds them exactly.
model::NamedArrays lively_weights(const model::ModelConfig& config);

double dot(const std::vector<float>& a, const std::vector<float>& b);
void expect_near(const model::NamedArrays& found, const model::NamedArrays& expected,
                 double relative_error);

// Checks each of the gradients against finite differences.
void expect_slopes(const model::NamedArrays& weights, const model::NamedArrays& gradients,
                   const std::function<double(const model::NamedArrays&)>& loss_of);

}  // namespace hastu::test
