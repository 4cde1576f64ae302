// A ranking model's predictions. Beyond rounding, they do not depend on what else is being scored.
#pragma once

#include <span>
#include <vector>

#include "model/window_reader.h"

namespace hastu::model {

class Scorer {
 public:
  // `model` must outlive it. Each call uses the weights as they then are, waits for the device, and
  // changes no table.
  explicit Scorer(const Model& model);

  // The head's outputs, [predictions, its last width]: window by window, for each history event
  // from `unscored` on, and then for each candidate.
  std::vector<float> logits(const Events& events, std::span<const Window> windows);

 private:
  const Model& model_;
  Arena arena_;
  WindowReader reader_;
  Mlp head_;
  Tensor logits_;
};

}  // namespace hastu::model
