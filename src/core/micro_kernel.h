// The innermost step of a GEMM on the CPU. libxsmm generates its machine code when it is first
// needed, so one binary uses AVX2, AVX-512 or bf16 instructions as the processor has them.
#pragma once

#include <cstdint>
#include <string>

#include "core/tensor.h"

namespace hastu {

// out[rows, kColumns] = a[rows, depth] * b[depth, kColumns], all dense, with fp32 sums.
//
// The operands are made of 32-bit words, and `depth` counts those. A word is one F32 value, or two
// BF16 values that are neighbours along the depth, with the first in its low half.
class MicroKernel {
 public:
  static constexpr int kColumns = 32;
  static constexpr int kMaxRows = 12;    // 24 of AVX-512's 32 registers then hold the accumulator
  static constexpr int kRowStep = 4;     // `rows` is a multiple of it
  static constexpr int kMaxDepth = 256;  // b then takes 32 KiB, and fits the first-level cache
  static constexpr int kDepthStep = 8;   // `depth` is a multiple of it

  virtual ~MicroKernel() = default;

  virtual DType input_type() const = 0;
  int values_per_word() const { return input_type() == DType::kBF16 ? 2 : 1; }
  virtual void multiply(int rows, int depth, const uint32_t* a, const uint32_t* b,
                        float* out) const = 0;
};

// Null if the build lacks libxsmm, the processor lacks the instructions (AVX2 for F32, AVX512-BF16
// for BF16), or the system forbids generated code. Products are then Eigen's.
const MicroKernel* micro_kernel(DType input_type);

// The BF16 kernel where it is the faster one, and else the F32 one.
const MicroKernel* fastest_micro_kernel();

// "libxsmm AVX2", "libxsmm AVX-512", "libxsmm AVX512-BF16" or "Eigen"
std::string cpu_gemm_description();

}  // namespace hastu
