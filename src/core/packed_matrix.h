// The operands of a matrix product, copied into the order and the type in which a micro-kernel
// reads them. An operand that is packed once can take part in many products.
#pragma once

#include <cstdint>
#include <vector>

#include "core/matmul.h"
#include "core/micro_kernel.h"

namespace hastu {

// It keeps its memory from one packing to the next. Without a kernel nothing is copied, and the
// product is matmul()'s, so the matrix that was packed must stay as it is until its last product.
class PackedMatrix {
 public:
  void pack_a(const MicroKernel* kernel, MatrixOperand a, int64_t rows, int64_t depth);
  void pack_b(const MicroKernel* kernel, MatrixOperand b, int64_t depth, int64_t columns);

  // c[rows, columns] = a * b, added to c if `accumulate`, on the calling thread. Both were packed
  // for one kernel. `a` is read many times, so it should fit the second-level cache.
  friend void multiply_packed(const PackedMatrix& a, const PackedMatrix& b, float* c,
                              int64_t c_stride, bool accumulate);

 private:
  // Makes room for `lines` rows of a, or columns of b, and returns the first word.
  uint32_t* allocate(int64_t lines, int64_t depth);

  const MicroKernel* kernel_ = nullptr;
  MatrixOperand source_{};
  int64_t rows_ = 0, columns_ = 0;  // of the source

  // The depth is cut into blocks of at most MicroKernel::kMaxDepth words, and all is padded with
  // zeros to the kernel's steps. A block of a is [rows, words]. A block of b is a row of panels,
  // each [words, MicroKernel::kColumns].
  int64_t depth_in_words_ = 0;
  int64_t first_word_ = 0;  // starts a cache line
  std::vector<uint32_t> words_;
};

// to[column, row] = from[row, column]
void transpose(int64_t rows, int64_t columns, const float* from, int64_t from_stride, float* to,
               int64_t to_stride);

}  // namespace hastu
