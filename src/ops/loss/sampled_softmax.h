// The softmax over each row's target and its own negatives. Negative number s of a row is
// key.below(s, items): uniform, with replacement. One that equals the target is left out.
//
// The gradient of the loss by a score is that sample's coefficient. A user's gradient is then the
// sum of coefficient * item, and an item's the sum of coefficient * user. Nothing of size
// rows * negatives * width is ever stored.
#pragma once

#include <optional>

#include "core/memory.h"
#include "ops/gemm/gemm.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::ops {

// How a GPU sums the items' gradients.
enum class ItemGradients {
  kGemm,     // coefficients go into a dense [rows, items] matrix, which multiplies the users
  kAtomics,  // each sample adds its row, at a cost that does not grow with the catalogue
};

class SampledSoftmax {
 public:
  static constexpr int kMaxGpuWidth = 2048;  // a warp holds a user and its gradient in registers

  // Without `method`, the one that suits the sizes is chosen.
  SampledSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits, int negatives,
                 std::optional<ItemGradients> method = std::nullopt);

  void operator()(const LossProblem& problem) const;

 private:
  void score_on_cpu(const LossProblem& problem, int64_t row) const;
  void add_item_gradients_on_cpu(const LossProblem& problem) const;
  void run_cuda(const LossProblem& problem) const;

  Device device_;
  Gemm gemm_;
  LossLimits limits_;
  int negatives_;
  Tensor coefficients_;        // F32 [rows, negatives + 1]; the target is the last sample
  Tensor sampled_items_;       // I32, of the same shape. Only on the CPU: a GPU draws them again.
  Tensor dense_coefficients_;  // BF16 [rows, catalogue rows], only for ItemGradients::kGemm
};

}  // namespace hastu::ops
