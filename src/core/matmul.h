// Eigen's fp32 matrix product, for small matrices and for processors without a micro-kernel (see
// packed_matrix.h). It runs on the calling thread: callers split their work into pieces of fixed
// size, so that results do not depend on the number of threads.
#pragma once

#include <cstdint>

namespace hastu {

// A row-major matrix, or the transpose of one.
struct MatrixOperand {
  const float* data;
  int64_t stride;  // between stored rows
  bool transposed = false;
};

// c[rows, columns] = a[rows, depth] * b[depth, columns], added to c if `accumulate`.
void matmul(int64_t rows, int64_t columns, int64_t depth, MatrixOperand a, MatrixOperand b,
            float* c, int64_t c_stride, bool accumulate);

}  // namespace hastu
