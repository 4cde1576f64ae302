// What the sampled and the full softmax share: the cross-entropy of each row's target, under the
// scores user . item / temperature, and the gradients of its mean over the real rows.
#pragma once

#include <algorithm>
#include <functional>

#include "attention/mask.h"
#include "core/device.h"
#include "core/portable.h"
#include "core/random.h"
#include "core/silu.h"
#include "core/tensor.h"
#include "ops/batch.h"
#include "ops/loss/loss_mean.h"

namespace hastu::ops {

// A catalogue is stored with zero rows after its items, so that rows of scores are aligned.
constexpr int64_t catalogue_rows(int32_t items) {
  return round_up(int64_t{items}, 8);
}

// The CPU's e^score, for a score less the largest. The floor changes no sum, and keeps the
// gradients clear of denormal numbers, which are slow.
inline float softmax_weight(float score) {
  return simd_exp(std::max(score, -40.0F));
}

// What a loss plans its memory for.
struct LossLimits {
  int64_t rows = 0;
  int32_t items = 0;
  int width = 0;  // a multiple of 8
};

// One of the even ranges into which ranks divide a catalogue. By default it is the only one.
struct Shard {
  int index = 0, count = 1;

  int32_t first_of(int32_t items) const {
    return static_cast<int32_t>(int64_t{items} * index / count);
  }
  int32_t size_of(int32_t items) const {
    return Shard{index + 1, count}.first_of(items) - first_of(items);
  }
};

// For a full softmax of which each rank has all the rows and one shard of the items. Its losses and
// its users' gradient are then this rank's terms of their sums.
struct SoftmaxShard : Shard {
  std::function<void(const Tensor&)> all_reduce;
};

// For a full softmax whose items are a sample that all rows share. The catalogue may then go on
// after the items with a row for each target, which competes in its own row alone.
struct SharedSample {
  const float* item_bias = nullptr;  // by row of the catalogue: added to its scores
  // The pairs that do not compete, given from both sides.
  const attention::Interval* items_left_out = nullptr;  // [rows]
  const attention::Interval* rows_left_out = nullptr;   // [items]
};

// Dense tensors and arrays in the device's memory.
struct LossProblem {
  Tensor users;            // [rows, width], F32 on the CPU and BF16 on a GPU
  Tensor catalogue;        // [catalogue_rows(items), width], of the same type
  const int32_t* targets;  // [rows]; a row of kNoItem has zero loss and gradient
  LossMean mean;
  const RandomKey* keys;  // [rows], for drawing negatives
  float temperature;

  Tensor losses;              // F32 [rows], overwritten
  Tensor user_gradient;       // like `users`, overwritten
  Tensor catalogue_gradient;  // F32, shaped like `catalogue`, added to

  // [1]: a sampled softmax draws from this many leading items. Null for all of them.
  const int32_t* drawn_from = nullptr;
  SharedSample sample;
  const float* weights = nullptr;  // [rows], null for all 1: of each row's loss and gradients

  // Throws unless the tensors are as described and within the limits.
  void check(const Device& device, const LossLimits& limits) const;
};

}  // namespace hastu::ops
