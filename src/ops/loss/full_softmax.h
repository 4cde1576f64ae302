// The softmax over the whole catalogue, a chunk of rows at a time so that memory stays bounded.
#pragma once

#include <memory>

#include "core/memory.h"
#include "ops/gemm/gemm.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::ops {

class TiledSoftmax;

class FullSoftmax {
 public:
  // A chunk has at most `chunk_scores` scores, but at least one row.
  FullSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits,
              int64_t chunk_scores = int64_t{1} << 25);

  void operator()(const LossProblem& problem) const;

 private:
  // Turns the scores of `rows` rows from `first` on into losses and coefficients.
  void softmax_gradient_cuda(const LossProblem& problem, int64_t first, int64_t rows) const;

  Device device_;
  Gemm gemm_;
  LossLimits limits_;
  std::shared_ptr<TiledSoftmax> on_cpu_;  // does all of the CPU's work; the rest is a GPU's
  Tensor scores_;                         // F32 [chunk rows, catalogue rows]
  Tensor coefficients_;                   // BF16: the loss's gradient by them
};

}  // namespace hastu::ops
