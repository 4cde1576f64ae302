// How CPU operations sum over rows on many threads, with the same bits for any number of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/portable.h"
#include "core/tensor.h"
#include "core/vectorized.h"

namespace hastu::ops {

// Cuts the rows into pieces and calls work(begin, end, sums) for each, with `count` zeros in
// `sums`. Returns the total of what the pieces left there.
template <class Work>
std::vector<float> for_row_pieces(int64_t rows, int64_t count, Work work) {
  constexpr int64_t kLeastRows = 64;
  constexpr int64_t kMostPieces = 64;
  const int64_t pieces = std::clamp<int64_t>(rows / kLeastRows, 1, kMostPieces);
  const int64_t stride = round_up(count, 16) + 16;  // threads do not share cache lines
  std::vector<float> sums(pieces * stride);
#pragma omp parallel for schedule(dynamic) if (pieces > 1)
  for (int64_t piece = 0; piece < pieces; ++piece) {
    vectorized([&] {
      work(rows * piece / pieces, rows * (piece + 1) / pieces, sums.data() + piece * stride);
    });
  }
  for (int64_t piece = 1; piece < pieces; ++piece) {
    for (int64_t index = 0; index < count; ++index) sums[index] += sums[piece * stride + index];
  }
  sums.resize(count);
  return sums;
}

// Adds to a dense F32 gradient, if it is present.
inline void add_to(const Tensor& gradient, const float* sums) {
  for (int64_t index = 0; index < gradient.elements(); ++index) {
    gradient.data<float>()[index] += sums[index];
  }
}

}  // namespace hastu::ops
