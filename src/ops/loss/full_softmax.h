// The softmax of every row over the same items: fused_softmax.h on a GPU, and tiled_softmax.h on
// the CPU. Users and items are unit vectors, or shorter.
#pragma once

#include <functional>
#include <utility>

#include "core/memory.h"
#include "ops/gemm/gemm.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::ops {

class FullSoftmax {
 public:
  static constexpr int64_t kUsualChunk = int64_t{1} << 25;

  // Where scores are stored, at most about `chunk_scores` are, but at least one row's. With a
  // shard, `limits` and the targets count all items, and a problem's catalogue has the shard's.
  FullSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, int64_t chunk_scores = kUsualChunk)
      : FullSoftmax(arena, std::move(gemm), limits, {}, chunk_scores) {}
  FullSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, const SoftmaxShard& shard,
              int64_t chunk_scores = kUsualChunk);

  void operator()(const LossProblem& problem) const;

 private:
  Device device_;
  LossLimits limits_;  // of the shard
  std::function<void(const LossProblem&)> run_;
};

}  // namespace hastu::ops
