// The GEMMs between a tile's scores and the rows of q, k, v or their gradients.
#pragma once

#include <algorithm>

#include "attention/cpu/tile.h"
#include "core/matmul.h"

namespace hastu::attention::cpu {

// One head of one sequence in a [rows, heads, head_dim] tensor.
class HeadRows {
 public:
  HeadRows(const Tensor& tensor, int first_row, int head)
      : data_(tensor.data<float>() + first_row * tensor.stride(0) + head * tensor.stride(1)),
        stride_(tensor.stride(0)),
        width_(tensor.size(2)) {}

  void copy_to(float* dense, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(data_ + row * stride_, width_, dense + row * width_);
    }
  }

  void zero(int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) std::fill_n(data_ + row * stride_, width_, 0.0F);
  }

  // values[i, j] = this[query i] . by_key[key j]
  void multiply(const HeadRows& by_key, const Tile& tile, float* values) const {
    matmul(tile.rows(), tile.columns(), width_, {at(tile.queries), stride_},
           {by_key.at(tile.keys), by_key.stride_, true}, values, tile.columns(), false);
  }

  // this[query i] += sum over j of scores[i, j] by_key[key j]
  void add_from_keys(const HeadRows& by_key, const Tile& tile, const float* scores) const {
    matmul(tile.rows(), width_, tile.columns(), {scores, tile.columns()},
           {by_key.at(tile.keys), by_key.stride_}, at(tile.queries), stride_, true);
  }

  // this[key j] += sum over i of scores[i, j] by_query[query i]
  void add_from_queries(const HeadRows& by_query, const Tile& tile, const float* scores) const {
    matmul(tile.columns(), width_, tile.rows(), {scores, tile.columns(), true},
           {by_query.at(tile.queries), by_query.stride_}, at(tile.keys), stride_, true);
  }

 private:
  float* at(Interval rows) const { return data_ + rows.begin * stride_; }

  float* data_;
  int64_t stride_, width_;
};

}  // namespace hastu::attention::cpu
