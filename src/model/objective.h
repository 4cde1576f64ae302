// What a model is trained on: a loss for each prediction of a batch, and the gradient of their
// mean.
#pragma once

#include <functional>

#include "model/encoder.h"

namespace hastu::model {

struct Predictions {
  Tensor outputs;           // the encoder's
  const float* loss_scale;  // in the device's memory
  Tensor losses;            // F32 [predictions], overwritten
  Tensor output_gradient;   // overwritten
};

// It also adds to the gradients of what it reads: the head, or the encoder's item rows.
using Objective = std::function<void(BatchShape, const Predictions&)>;

// The labels' loss for a ranking model, and otherwise a softmax over items. `model` and `encoder`
// must outlive it.
Objective make_objective(Arena& arena, const Model& model, const Encoder& encoder,
                         const StepConfig& config);

}  // namespace hastu::model
