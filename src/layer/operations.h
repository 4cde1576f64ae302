// The three operations of a layer (layer.cpp), as the views of its memory that they work on. Only
// this folder uses it.
#pragma once

#include "layer/layer.h"
#include "layer/pages.h"
#include "ops/norm/normed_linear.h"

namespace hastu::layer {

// Which columns of W_uvqk a call's weights and activations have. The halves are in kByHead order.
enum class Columns { kAll, kUAndQ, kVAndK };

bool expansion_is_unfused(const Config& config, Columns columns = Columns::kAll);

// Leaves out what only a backward pass reads.
ops::NormedLinear without_backward(ops::NormedLinear op);

class Operations {
 public:
  // `call` must outlive it. With `fused_silu`, the projection reads u's pre-activation and applies
  // SiLU itself, so u need not be stored, and the backward pass has no kernel for SiLU.
  explicit Operations(const Call& call, bool fused_silu = false, Columns columns = Columns::kAll);

  ops::NormedLinear expansion() const;
  attention::Problem attention() const;
  ops::NormedLinear projection() const;

  // Runs the expansion, and stores its keys and values.
  void expand_into_pages(const Device& device, const ops::Gemm& gemm, const Cache& cache) const;

  bool fuses_silu() const { return fused_silu_; }
  // A term that the all-reduce must count once. It is absent on the other ranks.
  Tensor on_rank_0(const Tensor& term) const {
    return config_.tensor_parallel_rank == 0 ? term : Tensor();
  }
  Tensor residual(const Tensor& term) const {
    return config_.residual ? on_rank_0(term) : Tensor();
  }
  // This call's rows of memory that was allocated for as many or more.
  Tensor used(const Tensor& planned) const {
    return planned.present() ? planned.rows(rows_) : planned;
  }
  Tensor as_one_segment(const Tensor& matrix) const {
    return matrix.present() ? matrix.reshape({rows_, 1, widths_.model}) : matrix;
  }
  Tensor as_heads(const Tensor& planned) const {
    return used(planned).reshape({rows_, config_.heads, widths_.head});
  }
  Tensor part(const Tensor& uvqk, Part which) const {
    return part_of_rows(used(uvqk), rows_, which);
  }
  // The pre-activation of u, v, q or k, and its columns of the bias's gradient, if SiLU is fused.
  attention::Preactivation preactivation(Part which, const Tensor& bias_gradient) const;

 private:
  Tensor part_of_rows(const Tensor& uvqk, int64_t rows, Part which) const;
  ops::NormSplit split() const;
  Tensor real_rows() const { return batch_.offsets.slice(0, batch_.offsets.size(0) - 1, 1); }

  const Config& config_;
  const Weights& weights_;
  const Batch& batch_;
  const Activations& saved_;
  const Tensor& input_;
  const std::function<void(const Tensor&)>& all_reduce_;
  Widths widths_;
  int64_t rows_;
  bool fused_silu_;
  Columns columns_;
};

// The projection writes u's columns of the gradient of uvqk, and attention the other three. Where
// the kernels can, each fuses the SiLU backward for its columns, which saves the largest
// element-wise kernel of all.
struct Backward {
  Operations layer;
  Scratch scratch;
  Weights weights;  // their gradients

  void projection(const Device& device, const ops::Gemm& gemm, const Tensor& out_gradient) const;
  // `addend` may be absent, or be `input_gradient`.
  void expansion(const Device& device, const ops::Gemm& gemm, const Tensor& addend,
                 const Tensor& input_gradient) const;
};
attention::Gradients attention_gradients(const Backward& queries, const Backward& keys);

}  // namespace hastu::layer
