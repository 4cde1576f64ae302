// matmul(), for the instructions that this file is compiled with.
#include "core/matmul.h"

// GCC 12 sees uninitialised values in its own AVX-512 intrinsics.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

namespace hastu {
namespace {

template <int kOrder>
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, kOrder>;
template <class Stored>
using View = Eigen::Map<Stored, Eigen::Unaligned, Eigen::OuterStride<>>;

// The transpose of a row-major matrix is the same memory read by columns.
template <class Visitor>
void visit_view(MatrixOperand operand, int64_t rows, int64_t columns, Visitor visit) {
  const Eigen::OuterStride<> stride(operand.stride);
  if (operand.transposed) {
    visit(View<const Matrix<Eigen::ColMajor>>(operand.data, rows, columns, stride));
  } else {
    visit(View<const Matrix<Eigen::RowMajor>>(operand.data, rows, columns, stride));
  }
}

}  // namespace

void eigen_matmul(int64_t rows, int64_t columns, int64_t depth, MatrixOperand a, MatrixOperand b,
                  float* c, int64_t c_stride, bool accumulate) {
  View<Matrix<Eigen::RowMajor>> product(c, rows, columns, Eigen::OuterStride<>(c_stride));
  if (!accumulate) product.setZero();
  visit_view(a, rows, depth, [&](const auto& left) {
    visit_view(b, depth, columns, [&](const auto& right) { product.noalias() += left * right; });
  });
}

}  // namespace hastu
