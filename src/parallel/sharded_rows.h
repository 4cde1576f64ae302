// Reads rows of a dense table of which each rank holds one range, and returns their gradients.
//
//   request():            list --[de-duplicate]--> all to all --> asked()
//   deliver():            rows(), which the owner has filled --> all to all --> listed rows
//   collect_gradients():  listed gradients --[sum]--> all to all --> rows(), for the owner to add
//
// Every rank makes the same calls, with an empty list if it has none. A request waits for the
// device, since the host has to know how much to send.
#pragma once

#include <cstdint>
#include <vector>

#include "core/memory.h"
#include "ops/row_list.h"
#include "parallel/mesh.h"

namespace hastu::parallel {

class ShardedRows {
 public:
  // The table has `rows` rows, divided as ops::Shard says. Matrices are dense F32 [count, width].
  ShardedRows(const Device& device, const Axis& ranks, int32_t rows, int width);

  void request(ops::RowList list);

  // What the ranks asked of this one, as rows of its own shard, and a matrix with one for each.
  ops::RowList asked() const { return received_.list(); }
  Tensor rows() const { return received_.rows(); }

  void deliver(const Tensor& listed) const;
  void collect_gradients(const Tensor& listed) const;

 private:
  // A list with a segment for each rank. Its memory grows if it does not fit.
  class Segments {
   public:
    Segments(const Device& device, int width) : arena_(device), width_(width) {}

    void resize(std::vector<int64_t> counts_by_rank);
    Tensor indices() const { return indices_.rows(count_); }
    ops::RowList list() const { return {indices_.data<int32_t>(), count_}; }
    Tensor rows() const { return rows_.rows(count_); }
    RankBuffers by_rank(const Tensor& entries) const { return segments_of(entries, counts_); }

   private:
    Arena arena_;
    int width_;
    Tensor indices_, rows_;
    std::vector<int64_t> counts_;
    int64_t count_ = 0;
  };

  Device device_;
  const Axis& ranks_;
  int32_t table_rows_;
  Segments sent_, received_;
  Segments places_;  // for each entry of the list, its index among the rows sent
};

}  // namespace hastu::parallel
