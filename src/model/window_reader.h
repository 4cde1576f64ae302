// Encodes any number of windows for inference, a batch at a time, in bounded memory.
#pragma once

#include <functional>
#include <span>

#include "model/encoder.h"

namespace hastu::model {

class WindowReader {
 public:
  struct Encoded {
    int predictions;
    Tensor outputs;  // which the batch's predicting_rows index
    const ops::Batch& batch;
  };

  // `model` must outlive it.
  WindowReader(Arena& arena, const Model& model);

  BatchShape limits() const { return encoder_.limits(); }

  // Visits consecutive batches, each as large as the limits allow. On a mesh, each replica may
  // bring windows of its own.
  void read(const Events& events, std::span<const Window> windows,
            const std::function<void(const Encoded&)>& visit);

 private:
  size_t fitting_count(std::span<const Window> windows) const;
  int64_t idle_turns(std::span<const Window> windows) const;

  const Model& model_;
  Encoder encoder_;
  Tensor windows_;
};

}  // namespace hastu::model
