#include "core/packed_matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/portable.h"
#include "core/vectorized.h"

namespace hastu {
namespace {

constexpr int64_t kPanelColumns = MicroKernel::kColumns;
constexpr int64_t kBlockWords = MicroKernel::kMaxDepth;
constexpr int64_t kCacheLineWords = 16;

// Rounds to the nearest, and ties to even, in a form that vectorises. NaN stays NaN.
uint32_t bf16_bits(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
  return (std::isnan(value) ? ~0U : rounded) >> 16;
}

uint32_t bf16_pair(float first, float second) {
  return bf16_bits(first) | bf16_bits(second) << 16;
}

// The matrix with unit column stride: itself, or a copy that lasts until this thread's next call.
MatrixOperand row_major(MatrixOperand matrix, int64_t rows, int64_t columns) {
  if (!matrix.transposed) return matrix;
  thread_local std::vector<float> copy;
  copy.resize(std::max<size_t>(copy.size(), rows * columns));
  transpose(columns, rows, matrix.data, matrix.stride, copy.data(), columns);
  return {copy.data(), columns};
}

// Fills `words` words from the first `count` values of a row of a.
void pack_row(const float* values, int64_t count, int64_t per_word, uint32_t* to, int64_t words) {
  if (per_word == 1) {
    std::memcpy(to, values, count * sizeof(float));
  } else {
#pragma omp simd
    for (int64_t word = 0; word < count / 2; ++word) {
      to[word] = bf16_pair(values[2 * word], values[2 * word + 1]);
    }
    if (count % 2 != 0) to[count / 2] = bf16_pair(values[count - 1], 0);
  }
  std::fill(to + ceil_div(count, per_word), to + words, 0);
}

// Fills one row of each of a block's panels, which are `panel_words` apart, with word_of(column).
template <class WordOf>
void pack_across_panels(int64_t columns, uint32_t* to, int64_t panel_words, WordOf word_of) {
  for (int64_t first = 0; first < columns; first += kPanelColumns) {
    uint32_t* row = to + first / kPanelColumns * panel_words;
    if (first + kPanelColumns <= columns) {
#pragma omp simd
      for (int64_t index = 0; index < kPanelColumns; ++index) row[index] = word_of(first + index);
    } else {
      std::fill_n(row, kPanelColumns, 0);
      for (int64_t column = first; column < columns; ++column)
        row[column - first] = word_of(column);
    }
  }
}

// Stores the first `rows` and `columns` of a micro-kernel's output. Inlined, its loops have a fixed
// length wherever `columns` is a constant.
[[gnu::always_inline]] inline void store_tile(const float* tile, int64_t rows, int64_t columns,
                                              float* c, int64_t c_stride, bool accumulate) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = tile + row * kPanelColumns;
    float* to = c + row * c_stride;
    if (accumulate) {
#pragma omp simd
      for (int64_t column = 0; column < columns; ++column) to[column] += from[column];
      continue;
    }
#pragma omp simd
    for (int64_t column = 0; column < columns; ++column) to[column] = from[column];
  }
}

// c[rows, columns] = a block of a * one panel of b, which stays in the first-level cache.
void multiply_panel(const MicroKernel& kernel, int64_t rows, int64_t columns, int words,
                    const uint32_t* a, const uint32_t* panel, float* c, int64_t c_stride,
                    bool accumulate) {
  alignas(64) std::array<float, MicroKernel::kMaxRows * kPanelColumns> tile;
  for (int64_t first = 0; first < rows; first += MicroKernel::kMaxRows) {
    const int height = static_cast<int>(std::min<int64_t>(MicroKernel::kMaxRows, rows - first));
    float* corner = c + first * c_stride;
    for (int row = 0; row < height; ++row) {  // c arrives while the kernel runs
      __builtin_prefetch(corner + row * c_stride);
      __builtin_prefetch(corner + row * c_stride + columns - 1);
    }
    kernel.multiply(round_up(height, MicroKernel::kRowStep), words, a + first * words, panel,
                    tile.data());
    if (columns == kPanelColumns) {
      store_tile(tile.data(), height, kPanelColumns, corner, c_stride, accumulate);
    } else {
      store_tile(tile.data(), height, columns, corner, c_stride, accumulate);
    }
  }
}

}  // namespace

uint32_t* PackedMatrix::allocate(int64_t lines, int64_t depth) {
  depth_in_words_ = round_up(ceil_div(depth, kernel_->values_per_word()), MicroKernel::kDepthStep);
  words_.resize(std::max<size_t>(words_.size(), lines * depth_in_words_ + kCacheLineWords));
  const uintptr_t word = reinterpret_cast<uintptr_t>(words_.data()) / sizeof(uint32_t);
  first_word_ = static_cast<int64_t>(round_up(word, kCacheLineWords) - word);
  return words_.data() + first_word_;
}

void PackedMatrix::pack_a(const MicroKernel* kernel, MatrixOperand a, int64_t rows, int64_t depth) {
  kernel_ = kernel;
  source_ = a;
  rows_ = rows;
  columns_ = depth;
  if (kernel == nullptr) return;

  a = row_major(a, rows, depth);
  const int64_t per_word = kernel->values_per_word();
  const int64_t padded_rows = round_up(rows, MicroKernel::kRowStep);
  uint32_t* block = allocate(padded_rows, depth);
  for (int64_t first = 0; first < depth_in_words_; first += kBlockWords) {
    const int64_t words = std::min(kBlockWords, depth_in_words_ - first);
    const int64_t count = std::min(words * per_word, depth - first * per_word);
    vectorized([&] {
      for (int64_t row = 0; row < rows; ++row) {
        pack_row(a.data + row * a.stride + first * per_word, count, per_word, block + row * words,
                 words);
      }
    });
    std::fill(block + rows * words, block + padded_rows * words, 0);
    block += padded_rows * words;
  }
}

void PackedMatrix::pack_b(const MicroKernel* kernel, MatrixOperand b, int64_t depth,
                          int64_t columns) {
  kernel_ = kernel;
  source_ = b;
  rows_ = depth;
  columns_ = columns;
  if (kernel == nullptr) return;

  b = row_major(b, depth, columns);
  const int64_t per_word = kernel->values_per_word();
  const int64_t padded_columns = round_up(columns, kPanelColumns);
  uint32_t* block = allocate(padded_columns, depth);
  for (int64_t first = 0; first < depth_in_words_; first += kBlockWords) {
    const int64_t words = std::min(kBlockWords, depth_in_words_ - first);
    vectorized([&] {
      for (int64_t word = 0; word < words; ++word) {
        const auto pack = [&](auto word_of) {
          pack_across_panels(columns, block + word * kPanelColumns, words * kPanelColumns, word_of);
        };
        const int64_t row = (first + word) * per_word;
        if (row >= depth) {
          pack([](int64_t) { return 0U; });
          continue;
        }
        const float* values = b.data + row * b.stride;
        if (per_word == 1) {
          pack([=](int64_t column) { return std::bit_cast<uint32_t>(values[column]); });
        } else if (row + 1 < depth) {
          const float* next = values + b.stride;
          pack([=](int64_t column) { return bf16_pair(values[column], next[column]); });
        } else {
          pack([=](int64_t column) { return bf16_pair(values[column], 0); });
        }
      }
    });
    block += padded_columns * words;
  }
}

void multiply_packed(const PackedMatrix& a, const PackedMatrix& b, float* c, int64_t c_stride,
                     bool accumulate) {
  const int64_t rows = a.rows_;
  const int64_t columns = b.columns_;
  const int64_t depth = a.columns_;
  if (a.kernel_ == nullptr || depth == 0) {
    return matmul(rows, columns, depth, a.source_, b.source_, c, c_stride, accumulate);
  }
  const uint32_t* block = a.words_.data() + a.first_word_;
  const uint32_t* panel = b.words_.data() + b.first_word_;
  for (int64_t first = 0; first < a.depth_in_words_; first += kBlockWords) {
    const int words = static_cast<int>(std::min(kBlockWords, a.depth_in_words_ - first));
    for (int64_t column = 0; column < columns; column += kPanelColumns) {
      vectorized([&] {
        multiply_panel(*a.kernel_, rows, std::min(kPanelColumns, columns - column), words, block,
                       panel, c + column, c_stride, accumulate || first > 0);
      });
      panel += words * kPanelColumns;
    }
    block += round_up(rows, MicroKernel::kRowStep) * words;
  }
}

// Compilers turn the interleaving of a fixed number of rows into vector shuffles, but only when its
// output is dense. So a strip of rows goes through a small buffer.
void transpose(int64_t rows, int64_t columns, const float* from, int64_t from_stride, float* to,
               int64_t to_stride) {
  constexpr int64_t kStripRows = 8;
  constexpr int64_t kStripColumns = 16;
  const int64_t whole_rows = rows / kStripRows * kStripRows;
  const int64_t whole_columns = columns / kStripColumns * kStripColumns;
  vectorized([&] {
    for (int64_t top = 0; top < whole_rows; top += kStripRows) {
      for (int64_t left = 0; left < whole_columns; left += kStripColumns) {
        alignas(64) std::array<float, kStripRows * kStripColumns> strip;
        const float* corner = from + top * from_stride + left;
#pragma omp simd
        for (int64_t column = 0; column < kStripColumns; ++column) {
#pragma GCC unroll 8
          for (int64_t row = 0; row < kStripRows; ++row) {
            strip[column * kStripRows + row] = corner[row * from_stride + column];
          }
        }
        for (int64_t column = 0; column < kStripColumns; ++column) {
          std::memcpy(to + (left + column) * to_stride + top, &strip[column * kStripRows],
                      kStripRows * sizeof(float));
        }
      }
    }
  });
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

}  // namespace hastu
