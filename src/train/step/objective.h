// What a model is trained on: a loss for each prediction of a batch, and the gradient of their
// mean.
#pragma once

#include <functional>

#include "model/encoder.h"
#include "ops/loss/loss_mean.h"

namespace hastu::train {

// Whether a retrieval model's step is the sparse one: see model/item_list.h.
inline bool mixes_negatives(const model::StepConfig& config) {
  return config.loss == model::Loss::kSampledSoftmax &&
         config.negatives_from == model::Negatives::kMixed;
}

struct Predictions {
  Tensor outputs;  // the encoder's
  ops::LossMean mean;
  Tensor losses;           // F32 [predictions], overwritten
  Tensor output_gradient;  // overwritten
};

// It also adds to the gradients of what it reads: the head, or the encoder's item rows.
using Objective = std::function<void(model::BatchShape, const Predictions&)>;

// The labels' loss for a ranking model, and otherwise a softmax over items. `model` and `encoder`
// must outlive it.
Objective make_objective(Arena& arena, const model::Model& model, const model::Encoder& encoder,
                         const model::StepConfig& config);

}  // namespace hastu::train
