// What the sampled and the full softmax share: the cross-entropy of each row's target, under the
// scores user . item / temperature, and the gradients of its mean over the real rows.
#pragma once

#include <algorithm>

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

  // Throws unless the tensors are as described and within the limits.
  void check(const Device& device, const LossLimits& limits) const;
};

}  // namespace hastu::ops
