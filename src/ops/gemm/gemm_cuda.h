// The GPU side of Gemm.
#pragma once

#include "ops/gemm/gemm.h"

namespace hastu::ops {

// A handle and the algorithm for each shape, shared by all threads and streams of the process.
CublasGemm& cublas_gemm_of_current_gpu();
void multiply(CublasGemm& cublas, const Device& device, const GemmProblem& problem,
              const Tensor& workspace);

}  // namespace hastu::ops
