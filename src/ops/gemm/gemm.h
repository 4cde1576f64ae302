// GEMMs on any device: cuBLASLt on a GPU, core/packed_matrix.h on the CPU's threads.
#pragma once

#include "core/device.h"
#include "core/memory.h"
#include "core/tensor.h"

namespace hastu {
class MicroKernel;
}

namespace hastu::ops {

// out = a b + addend + bias, with fp32 sums.
//
// Matrices have unit column stride and any row stride. On the CPU everything is F32. On a GPU `a`
// and `b` are both BF16 or both F16, the rest are all of that type or all F32, and rows are aligned
// to 16 bytes.
struct GemmProblem {
  Tensor a;  // [rows, depth], or [depth, rows] if `transpose_a`
  bool transpose_a = false;
  Tensor b;  // [depth, columns], or [columns, depth] if `transpose_b`
  bool transpose_b = false;
  Tensor out;     // [rows, columns]
  Tensor addend;  // shaped like `out`, or absent. Pass `out` itself to accumulate.
  Tensor bias;    // [columns], or absent

  int64_t depth() const { return a.size(transpose_a ? 0 : 1); }
};

class CublasGemm;

// A device and a workspace, so one serves a whole model. A GEMM allocates no device memory and
// does not wait, and a graph can capture it. On the CPU the result has the same bits for any number
// of threads.
class Gemm {
 public:
  static int64_t workspace_bytes(const Device& device);

  // `workspace` is U8 [workspace_bytes()], aligned to 256, and holds nothing between calls.
  Gemm(Device device, const Tensor& workspace);
  explicit Gemm(Arena& arena);

  void operator()(const GemmProblem& problem) const;

  // A copy for training steps. On a CPU whose bf16 is faster than its fp32, it rounds `a` and `b`
  // to bf16 inside each product, as a GPU has them. On any other device it changes nothing.
  Gemm with_bf16_products() const;

  // What multiplies on the CPU; null stands for Eigen.
  const MicroKernel* cpu_kernel() const { return cpu_kernel_; }
  Gemm with_cpu_kernel(const MicroKernel* kernel) const;

 private:
  Device device_;
  Tensor workspace_;
  CublasGemm* cublas_ = nullptr;  // null on the CPU
  const MicroKernel* cpu_kernel_ = nullptr;
};

}  // namespace hastu::ops
