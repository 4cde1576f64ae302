// From windows of events to one vector for each of their inputs: batch assembly, the embeddings
// and the HSTU layers. No call allocates device memory or waits for the device.
#pragma once

#include <span>
#include <vector>

#include "model/events.h"
#include "model/layer_stack.h"
#include "model/model.h"
#include "ops/batch.h"
#include "ops/embedding.h"

namespace hastu::model {

// Memory for `count` plain structs, aligned for any of them.
template <class T>
Tensor allocate_structs(Arena& arena, int64_t count) {
  return arena.zeros(DType::kU8, {count, sizeof(T)});
}

// `sequences` and `rows` may be more than the windows and tokens of a batch.
struct BatchShape {
  int sequences = 0;
  int rows = 0;
};

class Encoder {
 public:
  // For Use::kInference there is no dropout and no backward pass.
  Encoder(Arena& arena, const Model& model, BatchShape limits, Use use);

  BatchShape limits() const { return {batch_.sequences, batch_.rows}; }

  // Appends the windows of one batch, with their rows, to `placed`. Throws InputError unless the
  // model can read them.
  void place(const Events& events, std::span<const Window> windows,
             std::vector<ops::PlacedWindow>& placed) const;

  // `windows` is a batch from place(), copied to the device: U8 [count, sizeof(PlacedWindow)].
  void load(const Events& events, const Tensor& windows, RandomKey key, BatchShape shape) const;
  const ops::Batch& batch() const { return batch_; }  // what load() wrote

  // [rows, padded(width)], in the encoder's own memory.
  Tensor forward(BatchShape shape) const;
  // Adds to the parameters' gradients, and spoils `gradient`, which is the output's.
  void backward(BatchShape shape, const Tensor& gradient) const;

 private:
  ops::Embedding embedding(BatchShape shape) const;
  LayerBatch layer_batch(BatchShape shape) const;

  Device device_;
  ModelConfig config_;
  Use use_;
  Parameter item_table_, position_table_;
  ops::Batch batch_;
  Tensor input_;
  LayerStack layers_;
};

}  // namespace hastu::model
