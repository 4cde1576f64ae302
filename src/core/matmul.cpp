#include "core/matmul.h"

#include "core/vectorized.h"

namespace hastu {

// Eigen chooses its instructions by the preprocessor, so eigen_matmul.cpp is compiled for each.
decltype(matmul) eigen_matmul, eigen_matmul_v3, eigen_matmul_v4;

void matmul(int64_t rows, int64_t columns, int64_t depth, MatrixOperand a, MatrixOperand b,
            float* c, int64_t c_stride, bool accumulate) {
  auto* multiply = eigen_matmul;
#ifdef HASTU_PORTABLE
  if (vector_level() > 2) multiply = vector_level() == 4 ? eigen_matmul_v4 : eigen_matmul_v3;
#endif
  multiply(rows, columns, depth, a, b, c, c_stride, accumulate);
}

}  // namespace hastu
