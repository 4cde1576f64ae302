// A GPU's full softmax, in two passes of two GEMMs each (softmax_pass.h), and no stored scores:
//
//   1. The users against the items: each user's denominator, and its weighted sum of the items.
//      A small kernel makes the loss and the user's gradient of those, and treats the target.
//   2. The items against the users, whose bias is now -log(denominator): the items' gradient.
//
// Users and items are unit vectors, so e^(cosine / T) is within fp32's range down to T = 1 / 64.
// For a lower temperature, pass 1 first runs at higher ones, to find each user's largest scores.
#pragma once

#include "core/memory.h"
#include "ops/gemm/gemm.h"
#include "ops/loss/softmax_loss.h"
#include "ops/loss/softmax_pass.h"

namespace hastu::ops {

class FusedSoftmax {
 public:
  // Rows that are wider than the fused kernels' take the same passes through `gemm`, a chunk of
  // `chunk_scores` at a time.
  FusedSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, const SoftmaxShard& shard,
               int64_t chunk_scores);

  void operator()(const LossProblem& problem) const;

 private:
  void run(const SoftmaxPass& pass) const;
  void run_in_chunks(const SoftmaxPass& pass) const;

  Device device_;
  Gemm gemm_;
  SoftmaxShard shard_;
  int32_t first_item_, items_;  // of the shard
  Tensor totals_, sums_;        // F32, of pass 1; zero between calls
  Tensor user_bias_;            // F32 [rows]
  Tensor scores_, weights_;     // F32 and BF16: a square chunk, only for wide rows
};

}  // namespace hastu::ops
