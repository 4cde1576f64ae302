// A norm and the linear layer after it, which is the form of both halves of an HSTU layer:
//
//   out = norm(input) weight + bias + addend        or        out = silu(norm(input) weight + bias)
//
// In general that is a pass of norm.h, a GEMM and a pass of activation.h; on Hopper the last two
// of a large forward pass are one (fused_gemm.h). A narrow layer on a GPU would spend its time
// starting kernels, so there each direction is one kernel (normed_linear.cu).
#pragma once

#include "core/device.h"
#include "core/tensor.h"
#include "ops/gemm/fused_gemm.h"
#include "ops/gemm/gemm.h"
#include "ops/norm/norm.h"

namespace hastu::ops {

// Tensors are dense and of the norm's type. `outputs` is a multiple of 8.
struct NormedLinear {
  Norm norm;
  Tensor weight;  // [norm.width(), outputs]
  Tensor bias;    // [outputs], or absent
  bool activated = false;
  Tensor addend;         // [rows, outputs], or absent; it may be the output. Not with `activated`.
  ColumnStripes unread;  // of an activated output, which may be left unwritten

  // Forward leaves these for backward. A single kernel computes them again, and needs neither.
  Tensor normed;  // [rows, norm.width()]
  Tensor linear;  // [rows, outputs], if `activated`; absent if no backward pass follows

  // On Hopper, U8 [Fp8Operands::bytes()] asks for the forward GEMM in FP8. `normed` is then only
  // for the backward pass, whose GEMMs stay as they are. Not for a split norm.
  Tensor fp8_scratch;

  int outputs() const { return static_cast<int>(weight.size(1)); }
};

struct NormedLinearGradients {
  // Given: [rows, outputs], finite in the padding rows. It is spoiled if the layer is activated.
  Tensor out;
  Tensor normed;  // scratch, shaped like the forward pass's and needed when that is
  NormGradients norm;
  Tensor weight, bias;  // F32, added to
  // Not for a single kernel: whoever made `out` has fused the SiLU backward and the bias's
  // gradient.
  bool silu_backward_done = false;
};

inline constexpr int kSingleKernelInputs = 64;
inline constexpr int kSingleKernelOutputs = 256;

// Only a GPU works in a 16-bit type. A split norm never runs so.
inline bool runs_as_single_kernel(DType dtype, int inputs, int outputs) {
  return dtype != DType::kF32 && inputs <= kSingleKernelInputs && outputs <= kSingleKernelOutputs;
}

// Whether an activated layer with this output needs no kernel of its own for SiLU.
bool fuses_silu(const Device& device, const NormedLinear& op, const Tensor& out);

void normed_linear_forward(const Device& device, const Gemm& gemm, const NormedLinear& op,
                           const Tensor& out);

// For a caller that did not keep them after the forward pass: these make `op.normed`, and the
// output of an activated layer, again with the same bits.
void restore_normed(const Device& device, const NormedLinear& op);
void restore_activated(const Device& device, const NormedLinear& op, const Tensor& out);

void normed_linear_backward(const Device& device, const Gemm& gemm, const NormedLinear& op,
                            const NormedLinearGradients& gradients);

namespace gpu {
void normed_linear_forward(const Device& device, const NormedLinear& op, const Tensor& out);
void normed_linear_backward(const Device& device, const NormedLinear& op,
                            const NormedLinearGradients& gradients);
}  // namespace gpu

}  // namespace hastu::ops
