// The full softmax over a catalogue of which each replica holds one shard. The replicas gather
// their users, and each scores all of them against its own items, whose gradient is then complete.
// Only the users' denominators, losses and gradients are summed. A replica with no rows takes part
// too.
#pragma once

#include "model/model.h"
#include "ops/loss/full_softmax.h"
#include "parallel/mesh.h"

namespace hastu::train {

class ShardedSoftmax {
 public:
  // `limits` has one replica's rows, and all items.
  ShardedSoftmax(Arena& arena, const model::Model& model, const ops::LossLimits& limits);

  void operator()(const ops::LossProblem& own) const;

 private:
  Device device_;
  const parallel::Axis& replicas_;
  ops::FullSoftmax softmax_;
  Tensor users_, targets_, weights_, losses_, user_gradient_;  // of all replicas
};

}  // namespace hastu::train
