#include "ops/loss/tiled_softmax.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>

#include "core/portable.h"
#include "core/vectorized.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

constexpr int64_t kMaxBlockRows = 256;
constexpr int64_t kMinTileItems = 128;
constexpr int64_t kMaxTileItems = 256;

// A group is a task of the second pass. More of them would occupy more threads, but each costs a
// copy of the users' gradient, and so does each row of a chunk.
constexpr int64_t kMaxGroups = 16;
constexpr int64_t kMaxChunkRows = 2048;

// The size of about equal pieces of `count`, at most `most`, and a multiple of `multiple`.
int64_t even_piece(int64_t count, int64_t most, int64_t multiple) {
  return round_up(ceil_div(count, ceil_div(count, most)), multiple);
}

// A thread's own memory for the tile in hand.
struct TileScratch {
  PackedMatrix items, gradient_as_a, gradient_as_b;
  alignas(64) std::array<float, kMaxTileItems * kMaxBlockRows> values;
};

TileScratch& tile_scratch() {
  thread_local const auto scratch = std::make_unique<TileScratch>();
  return *scratch;
}

}  // namespace

TiledSoftmax::TiledSoftmax(Arena& arena, const MicroKernel* kernel, const LossLimits& limits,
                           const SoftmaxShard& shard, int64_t max_rows)
    : kernel_(kernel),
      shard_(shard),
      first_item_(shard.first_of(limits.items)),
      items_(shard.size_of(limits.items)),
      width_(limits.width),
      max_rows_(std::min(max_rows, kMaxChunkRows)),
      tile_items_(std::max(kMinTileItems, even_piece(ceil_div(items_, kMaxGroups), kMaxTileItems,
                                                     2 * MicroKernel::kDepthStep))),
      tiles_(ceil_div(items_, tile_items_)),
      groups_(std::min(tiles_, kMaxGroups)),
      blocks_(ceil_div(max_rows_, kMaxBlockRows)),
      weights_(arena.zeros(DType::kF32, {items_ * max_rows_})),
      tile_tops_(arena.zeros(DType::kF32, {tiles_, max_rows_})),
      tile_totals_(arena.zeros(DType::kF32, {tiles_, max_rows_})),
      partial_gradients_(arena.zeros(DType::kF32, {groups_, width_ * max_rows_})),
      target_scores_(max_rows_),
      denominators_(max_rows_),
      scales_(max_rows_),
      tops_(max_rows_) {}

void TiledSoftmax::operator()(const LossProblem& problem) {
  const int64_t rows = problem.users.size(0);
  // Only the last chunk ends in a part of a panel.
  const bool is_cut = rows > max_rows_ && max_rows_ > MicroKernel::kColumns;
  const int64_t chunk_rows = max_rows_ - (is_cut ? max_rows_ % MicroKernel::kColumns : 0);
  for (int64_t first = 0; first < rows; first += chunk_rows) {
    SharedSample sample = problem.sample;
    if (sample.items_left_out != nullptr) sample.items_left_out += first;
    run({.rows = std::min(chunk_rows, rows - first),
         .users = problem.users.data<float>() + first * width_,
         .targets = problem.targets + first,
         .losses = problem.losses.data<float>() + first,
         .user_gradient = problem.user_gradient.data<float>() + first * width_,
         .catalogue = problem.catalogue.data<float>(),
         .catalogue_gradient = problem.catalogue_gradient.data<float>(),
         .inverse_temperature = 1 / problem.temperature,
         .divisor = problem.mean.divisor(),
         .sample = sample,
         .row_weights = problem.weights != nullptr ? problem.weights + first : nullptr});
  }
}

void TiledSoftmax::run(const Chunk& chunk) {
  const int64_t block_rows = even_piece(chunk.rows, kMaxBlockRows, MicroKernel::kColumns);
  used_blocks_ = ceil_div(chunk.rows, block_rows);
#pragma omp parallel
  {
#pragma omp for
    for (int64_t index = 0; index < used_blocks_; ++index) {
      Block& block = blocks_[index];
      block.rows = {index * block_rows, std::min(block_rows, chunk.rows - index * block_rows)};
      const float* users = chunk.users + block.rows.first * width_;
      block.users.pack_b(kernel_, {users, width_}, block.rows.count, width_);
      block.transposed_users.pack_b(kernel_, {users, width_, true}, width_, block.rows.count);
    }
#pragma omp for schedule(dynamic)
    for (int64_t tile = 0; tile < tiles_; ++tile) vectorized([&] { store_weights(chunk, tile); });
#pragma omp for
    for (int64_t index = 0; index < used_blocks_; ++index) {
      find_tops(chunk, blocks_[index].rows);
      sum_denominators(chunk, blocks_[index].rows);
    }
#pragma omp master
    if (shard_.count > 1) join_shards(chunk);
#pragma omp barrier
#pragma omp for
    for (int64_t index = 0; index < used_blocks_; ++index) normalize(chunk, blocks_[index].rows);
#pragma omp for schedule(dynamic)
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t tile = group; tile < tiles_; tile += groups_)
        vectorized([&] { add_gradients(chunk, tile); });
    }
#pragma omp for
    for (int64_t index = 0; index < used_blocks_; ++index) {
      vectorized([&] { sum_user_gradient(chunk, blocks_[index].rows); });
    }
  }
  add_own_targets(chunk);
}

void TiledSoftmax::store_weights(const Chunk& chunk, int64_t tile) {
  TileScratch& scratch = tile_scratch();
  float* scores = scratch.values.data();
  const float inverse_temperature = chunk.inverse_temperature;
  const Span items = items_of(tile);
  scratch.items.pack_a(kernel_, {chunk.catalogue + items.first * width_, width_}, items.count,
                       width_);
  for (int64_t index = 0; index < used_blocks_; ++index) {
    const Block& block = blocks_[index];
    const int64_t rows = block.rows.count;
    multiply_packed(scratch.items, block.transposed_users, scores, rows, false);
    apply_sample(chunk, items, block.rows, scores);

    for (int64_t row = 0; row < rows; ++row) {
      const int64_t target = chunk.targets[block.rows.first + row] - first_item_;
      if (!items.holds(target)) continue;
      target_scores_[block.rows.first + row] = scores[(target - items.first) * rows + row];
    }

    float* tops = tile_tops_.data<float>() + tile * max_rows_ + block.rows.first;
    std::copy_n(scores, rows, tops);
    for (int64_t item = 1; item < items.count; ++item) {
#pragma omp simd
      for (int64_t row = 0; row < rows; ++row) {
        const float score = scores[item * rows + row];
        const float top = tops[row];
        tops[row] = top > score ? top : score;
      }
    }

    float* weights = weights_of(chunk, items, block.rows);
    float* totals = tile_totals_.data<float>() + tile * max_rows_ + block.rows.first;
    std::fill_n(totals, rows, 0.0F);
    for (int64_t item = 0; item < items.count; ++item) {
#pragma omp simd
      for (int64_t row = 0; row < rows; ++row) {
        const float weight =
            softmax_weight(inverse_temperature * (scores[item * rows + row] - tops[row]));
        weights[item * rows + row] = weight;
        totals[row] += weight;
      }
    }
  }
}

// `scores` is dense [items, rows], and not yet divided by the temperature.
void TiledSoftmax::apply_sample(const Chunk& chunk, Span items, Span rows, float* scores) const {
  constexpr float kLeftOut = -1e9F;  // finite, since it may be a tile's largest score
  const SharedSample& sample = chunk.sample;
  for (int64_t item = 0; sample.item_bias != nullptr && item < items.count; ++item) {
    const float bias = sample.item_bias[items.first + item] / chunk.inverse_temperature;
#pragma omp simd
    for (int64_t row = 0; row < rows.count; ++row) scores[item * rows.count + row] += bias;
  }
  for (int64_t row = 0; sample.items_left_out != nullptr && row < rows.count; ++row) {
    const auto [begin, end] = sample.items_left_out[rows.first + row];
    const int64_t last = std::min(end - items.first, items.count);
    for (int64_t item = std::max<int64_t>(begin - items.first, 0); item < last; ++item) {
      scores[item * rows.count + row] = kLeftOut;
    }
  }
}

void TiledSoftmax::find_tops(const Chunk& chunk, Span rows) {
  for (int64_t row = rows.first; row < rows.first + rows.count; ++row) {
    const int32_t target = chunk.targets[row];
    tops_[row] = -INFINITY;
    if (!is_own_target(target)) continue;
    const float bias = chunk.sample.item_bias != nullptr ? chunk.sample.item_bias[target] : 0;
    tops_[row] = target_scores_[row] =
        dot(chunk.users + row * width_, chunk.catalogue + target * width_, width_) +
        bias / chunk.inverse_temperature;
  }
  float* tops = &tops_[rows.first];
  for (int64_t tile = 0; tile < tiles_; ++tile) {
    const float* tile_tops = tile_tops_.data<float>() + tile * max_rows_ + rows.first;
    for (int64_t row = 0; row < rows.count; ++row) tops[row] = std::max(tile_tops[row], tops[row]);
  }
}

// Its loops are over the rows, and marked as independent. A compiler would otherwise choose between
// a vector and a scalar loop by the arrays' addresses, and the two round differently.
void TiledSoftmax::sum_denominators(const Chunk& chunk, Span rows) {
  const float* tops = &tops_[rows.first];
  float* denominators = &denominators_[rows.first];
  const float inverse_temperature = chunk.inverse_temperature;
  std::fill_n(denominators, rows.count, 0.0F);
  for (int64_t tile = 0; tile < tiles_; ++tile) {
    float* tile_tops = tile_tops_.data<float>() + tile * max_rows_ + rows.first;
    const float* totals = tile_totals_.data<float>() + tile * max_rows_ + rows.first;
#pragma omp simd
    for (int64_t row = 0; row < rows.count; ++row) {
      tile_tops[row] = softmax_weight(inverse_temperature * (tile_tops[row] - tops[row]));
      denominators[row] += tile_tops[row] * totals[row];
    }
  }
}

// Makes each row's top and denominator those of the whole catalogue.
void TiledSoftmax::join_shards(const Chunk& chunk) {
  const int64_t rows = chunk.rows, shards = shard_.count;
  shard_sums_.assign(rows * shards * 2, 0);
  for (int64_t row = 0; row < rows; ++row) {
    shard_sums_[(row * shards + shard_.index) * 2] = tops_[row];
    shard_sums_[(row * shards + shard_.index) * 2 + 1] = denominators_[row];
  }
  shard_.all_reduce({shard_sums_.data(), DType::kF32, {std::ssize(shard_sums_)}});
  for (int64_t row = 0; row < rows; ++row) {
    const float* pairs = &shard_sums_[row * shards * 2];
    float top = -INFINITY;
    for (int64_t shard = 0; shard < shards; ++shard) top = std::max(top, pairs[2 * shard]);
    const auto weight_of = [&](float score) {
      return softmax_weight(chunk.inverse_temperature * (score - top));
    };
    denominators_[row] = 0;
    for (int64_t shard = 0; shard < shards; ++shard) {
      denominators_[row] += weight_of(pairs[2 * shard]) * pairs[2 * shard + 1];
    }
    const float own_weight = weight_of(std::exchange(tops_[row], top));
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      tile_tops_.data<float>()[tile * max_rows_ + row] *= own_weight;
    }
  }
}

void TiledSoftmax::normalize(const Chunk& chunk, Span rows) {
  for (int64_t row = rows.first; row < rows.first + rows.count; ++row) {
    const int32_t target = chunk.targets[row];
    const float target_score = chunk.inverse_temperature * (target_scores_[row] - tops_[row]);
    const bool is_own = is_own_target(target);
    const float denominator = denominators_[row] + (is_own ? softmax_weight(target_score) : 0);
    const bool has_target = is_own || Span{first_item_, items_}.holds(target);
    const float weight = chunk.row_weights != nullptr ? chunk.row_weights[row] : 1;
    chunk.losses[row] = has_target ? weight * (std::log(denominator) - target_score) : 0;
    scales_[row] =
        target != kNoItem ? weight * chunk.inverse_temperature / (denominator * chunk.divisor) : 0;
  }
}

void TiledSoftmax::add_gradients(const Chunk& chunk, int64_t tile) {
  const float least_weight = softmax_weight(-INFINITY);
  TileScratch& scratch = tile_scratch();
  float* gradient = scratch.values.data();
  const Span items = items_of(tile);
  scratch.items.pack_a(kernel_, {chunk.catalogue + items.first * width_, width_, true}, width_,
                       items.count);
  for (int64_t index = 0; index < used_blocks_; ++index) {
    const Block& block = blocks_[index];
    const int64_t rows = block.rows.count;
    const float* weights = weights_of(chunk, items, block.rows);
    const float* tile_weights = tile_tops_.data<float>() + tile * max_rows_ + block.rows.first;
    const float* scales = &scales_[block.rows.first];
    for (int64_t item = 0; item < items.count; ++item) {
#pragma omp simd
      for (int64_t row = 0; row < rows; ++row) {
        const float weight = weights[item * rows + row] * tile_weights[row];
        gradient[item * rows + row] = (weight < least_weight ? least_weight : weight) * scales[row];
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t target = chunk.targets[block.rows.first + row] - first_item_;
      if (!items.holds(target)) continue;
      const int64_t at = (target - items.first) * rows + row;
      gradient[at] =
          (weights[at] * tile_weights[row] - denominators_[block.rows.first + row]) * scales[row];
    }

    scratch.gradient_as_a.pack_a(kernel_, {gradient, rows}, items.count, rows);
    scratch.gradient_as_b.pack_b(kernel_, {gradient, rows}, items.count, rows);
    multiply_packed(scratch.gradient_as_a, block.users,
                    chunk.catalogue_gradient + items.first * width_, width_, true);
    multiply_packed(scratch.items, scratch.gradient_as_b,
                    partial_gradient(tile % groups_, block.rows), rows, tile >= groups_);
  }
}

void TiledSoftmax::sum_user_gradient(const Chunk& chunk, Span rows) const {
  float* sum = partial_gradient(0, rows);
  for (int64_t group = 1; group < groups_; ++group) {
    const float* partial = partial_gradient(group, rows);
#pragma omp simd
    for (int64_t index = 0; index < width_ * rows.count; ++index) sum[index] += partial[index];
  }
  transpose(width_, rows.count, sum, rows.count, chunk.user_gradient + rows.first * width_, width_);
}

// The targets that are not among the items, and so in no tile.
void TiledSoftmax::add_own_targets(const Chunk& chunk) const {
  for (int64_t row = 0; row < chunk.rows; ++row) {
    if (!is_own_target(chunk.targets[row])) continue;
    const float coefficient = -denominators_[row] * scales_[row];
    const int64_t user = row * width_, item = chunk.targets[row] * width_;
    add_multiple(chunk.user_gradient + user, coefficient, chunk.catalogue + item, width_);
    add_multiple(chunk.catalogue_gradient + item, coefficient, chunk.users + user, width_);
  }
}

TiledSoftmax::Span TiledSoftmax::items_of(int64_t tile) const {
  return {tile * tile_items_, std::min(tile_items_, items_ - tile * tile_items_)};
}

float* TiledSoftmax::weights_of(const Chunk& chunk, Span items, Span rows) const {
  return weights_.data<float>() + items.first * chunk.rows + items.count * rows.first;
}

float* TiledSoftmax::partial_gradient(int64_t group, Span rows) const {
  return partial_gradients_.data<float>() + (group * max_rows_ + rows.first) * width_;
}

}  // namespace hastu::ops
