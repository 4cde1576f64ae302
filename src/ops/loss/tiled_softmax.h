// The CPU's full softmax. It works on tiles of [items, rows] scores that fit a core's cache, and
// passes over them twice:
//
//   1. scores = items users^T. Store weights = exp((scores - the row's largest in the tile) / T).
//      Each row's largest score and denominator then follow from those of its tiles.
//   2. Rescale the weights to the loss's gradient by the scores, G.
//      items' gradient += G users, and users' gradient^T += items^T G.
//
// So a weight is written to memory once and read once, which costs less than a fourth GEMM to make
// it again, and an item is packed once a pass. Rows are the contiguous dimension, so that a row's
// reductions need no shuffles. The result has the same bits for any number of threads.
#pragma once

#include <cstdint>
#include <vector>

#include "core/memory.h"
#include "core/packed_matrix.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::ops {

class TiledSoftmax {
 public:
  // It takes at most `max_rows` rows at a time.
  TiledSoftmax(Arena& arena, const MicroKernel* kernel, const LossLimits& limits,
               const SoftmaxShard& shard, int64_t max_rows);

  void operator()(const LossProblem& problem);

 private:
  struct Span {
    int64_t first, count;
    bool holds(int64_t index) const { return index >= first && index < first + count; }
  };

  // Rows of the chunk that share their tiles.
  struct Block {
    Span rows;
    PackedMatrix users, transposed_users;
  };

  // The rows of a problem that are taken together. Its arrays start at the first of them.
  struct Chunk {
    int64_t rows;
    const float* users;
    const int32_t* targets;
    float* losses;
    float* user_gradient;
    const float* catalogue;
    float* catalogue_gradient;
    float inverse_temperature, divisor;
    SharedSample sample;
    const float* row_weights;
  };

  void run(const Chunk& chunk);
  void store_weights(const Chunk& chunk, int64_t tile);
  void apply_sample(const Chunk& chunk, Span items, Span rows, float* scores) const;
  void find_tops(const Chunk& chunk, Span rows);
  void sum_denominators(const Chunk& chunk, Span rows);
  void join_shards(const Chunk& chunk);
  void normalize(const Chunk& chunk, Span rows);
  void add_gradients(const Chunk& chunk, int64_t tile);
  void sum_user_gradient(const Chunk& chunk, Span rows) const;
  void add_own_targets(const Chunk& chunk) const;

  bool is_own_target(int32_t target) const { return shard_.count == 1 && target >= items_; }
  Span items_of(int64_t tile) const;
  float* weights_of(const Chunk& chunk, Span items, Span rows) const;  // dense [items, rows]
  float* partial_gradient(int64_t group, Span rows) const;             // dense [width, rows]

  const MicroKernel* kernel_;
  SoftmaxShard shard_;
  int64_t first_item_, items_;  // of the shard
  int64_t width_, max_rows_;
  int64_t tile_items_, tiles_;
  int64_t groups_;  // of tiles; each has its own sum of the users' gradient

  std::vector<Block> blocks_;
  int64_t used_blocks_ = 0;
  Tensor weights_;      // [items * max_rows]
  Tensor tile_tops_;    // [tiles, max_rows]: the largest score, and then its weight in the row
  Tensor tile_totals_;  // [tiles, max_rows]: the sum of the weights
  Tensor partial_gradients_;  // [groups, width * max_rows]
  // [max_rows]. A denominator here is the items' part, without a target that is not one of them.
  std::vector<float> target_scores_, denominators_, scales_;
  std::vector<float> tops_;        // [max_rows]: the score whose weight is 1
  std::vector<float> shard_sums_;  // [rows, shards, 2]: their tops and denominators
};

}  // namespace hastu::ops
