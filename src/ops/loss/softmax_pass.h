// One pass of a GPU's softmax loss. It is attention whose keys are also its values:
//
//   weight[r, c] = exp(scale * rows[r] . columns[c] + row_bias[r] + column_bias[c])
//   totals[r] += sum over c of weight[r, c]
//   sums[r]   += sum over c of weight[r, c] * columns[c]
//
// The caller keeps the weights within fp32's range, which bf16 shares. So there is no running
// maximum, and the sums over any parts of the columns just add up.
#pragma once

#include <algorithm>
#include <cstdint>

#include "attention/mask.h"
#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

// Arrays are in the device's memory, and all but `sums` may be null.
struct SoftmaxTerms {
  float scale;
  const float* row_bias;
  const float* column_bias;
  const attention::Interval* left_out;  // by row: the columns whose weight is 0
  float* totals;
  float* sums;  // dense [rows, width]
};

struct SoftmaxPass {
  static constexpr int kMaxFusedWidth = 256;

  Tensor rows, columns;  // dense BF16 matrices of one width, a multiple of 8
  SoftmaxTerms terms;
};

// A work tile is some rows against one split of the columns. Those of a split are neighbours in the
// order, so they run together, and all but the first find its columns in L2.
class SoftmaxSchedule {
 public:
  struct Work {
    int row, first_step, end_step;
  };

  // It takes the number of splits with which the last of `blocks` concurrent blocks ends first.
  SoftmaxSchedule(const SoftmaxPass& pass, int tile_rows, int tile_columns, int blocks)
      : tile_rows_(tile_rows),
        row_tiles_(static_cast<int>(ceil_div(pass.rows.size(0), tile_rows))),
        steps_(static_cast<int>(ceil_div(pass.columns.size(0), tile_columns))) {
    constexpr int kOverheadSteps = 3;  // of a work tile: loading its rows, and adding its sums
    int64_t least = INT64_MAX;
    for (int splits = 1; splits <= std::min(steps_, blocks); ++splits) {
      const int64_t time = ceil_div(int64_t{row_tiles_} * splits, blocks) *
                           (ceil_div(steps_, splits) + kOverheadSteps);
      if (time < least) least = time, splits_ = splits;
    }
  }

  HASTU_HOST_DEVICE int count() const { return row_tiles_ * splits_; }
  HASTU_HOST_DEVICE Work operator[](int index) const {
    const int split = index / row_tiles_;
    return {index % row_tiles_ * tile_rows_, first_step(split), first_step(split + 1)};
  }

 private:
  HASTU_HOST_DEVICE int first_step(int split) const {
    return split * (steps_ / splits_) + std::min(split, steps_ % splits_);
  }

  int tile_rows_, row_tiles_, steps_;
  int splits_ = 0;
};

// The fused kernels, which store no scores.
namespace sm80 {
void softmax_pass(const Device& device, const SoftmaxPass& pass);
}
namespace sm90 {
void softmax_pass(const Device& device, const SoftmaxPass& pass);
}

}  // namespace hastu::ops
