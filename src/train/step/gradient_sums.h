// Turns what the ranks of a mesh have of the dense gradients into those of the whole batch. Ranks
// that hold the same parameter get the same bits, so their copies never drift apart.
//
//   parameter             over the replicas   over the tensor-parallel ranks
//   of a head             sum                 each has its own
//   elsewhere in a layer  sum                 sum: see layer::Config
//   outside the layers    sum                 the first's; the others' equal it but for rounding
//   a shard of the items  each has its own    the first's
#pragma once

#include <vector>

#include "model/model.h"

namespace hastu::train {

class GradientSums {
 public:
  // With `sparse_items`, the items' gradient is left to model::ItemList.
  GradientSums(const model::Model& model, bool sparse_items);

  // Starts a layer's all-reduce, which overlaps the backward pass of the layers before it.
  void start_layer(int layer) const;
  // After all layers. Sums `losses` too, and with `overflowed` sets it on every rank if it is set
  // on any or if a gradient is not finite.
  void finish(const Tensor& losses, int32_t* overflowed) const;

 private:
  const model::Model& model_;
  std::vector<Tensor> layers_;
  std::vector<Tensor> shared_by_heads_;
  Tensor outside_;
  Tensor shard_;  // or absent
  Tensor dense_;  // all of those
};

}  // namespace hastu::train
