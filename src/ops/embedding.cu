// A thread owns eight columns of one row.
#include "gpu/each.cuh"
#include "ops/embedding.h"
#include "ops/lane_math.cuh"

namespace hastu::ops::gpu {
namespace {

struct Operands {
  Operands(const Embedding& tokens, const EmbeddingTables& tables, const Tensor& matrix)
      : embedding(tokens),
        items(tables.items.data<float>()),
        positions(tables.positions.data<float>()),
        ages(tables.ages.data<float>()),
        rows(matrix),
        width(matrix.size(1)) {}

  Embedding embedding;
  float *items, *positions, *ages;
  AnyFloats rows;
  int64_t width;
};

struct Forward : Operands {
  __device__ void operator()(int64_t lane) const {
    const int64_t row = lane * kLaneColumns / width;
    const auto column = static_cast<int>(lane * kLaneColumns - row * width);
    const int64_t item = embedding.items[row];
    const int64_t position = embedding.positions[row];
    const RandomKey key = embedding.dropout.key_of(row);
    LaneValues x{};
    if (item != kNoItem) {
      const LaneValues of_item = load_values(items + item * width + column);
      const LaneValues of_position = load_values(positions + position * width + column);
      if (ages != nullptr) x = load_values(ages + embedding.ages[row] * width + column);
      const LaneValues factors = embedding.dropout.factors(key, column);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) {
        x[index] = factors[index] *
                   (embedding.item_scale * of_item[index] + of_position[index] + x[index]);
      }
    }
    rows.store(lane * kLaneColumns, x);
  }
};

struct Backward : Operands {
  __device__ void operator()(int64_t lane) const {
    const int64_t row = lane * kLaneColumns / width;
    const auto column = static_cast<int>(lane * kLaneColumns - row * width);
    const int64_t item = embedding.items[row];
    const int64_t position = embedding.positions[row];
    const LaneValues dx = rows.load(lane * kLaneColumns);
    const LaneValues factors = embedding.dropout.factors(embedding.dropout.key_of(row), column);
    if (item == kNoItem) return;
#pragma unroll
    for (int first = 0; first < kLaneColumns; first += 4) {
      const float4 kept{factors[first] * dx[first], factors[first + 1] * dx[first + 1],
                        factors[first + 2] * dx[first + 2], factors[first + 3] * dx[first + 3]};
      atomic_add(items + item * width + column + first, embedding.item_scale, kept);
      atomic_add(positions + position * width + column + first, 1, kept);
      if (ages != nullptr) atomic_add(ages + embedding.ages[row] * width + column + first, 1, kept);
    }
  }
};

}  // namespace

void embed(const Device& device, const Embedding& embedding, const EmbeddingTables& tables,
           const Tensor& out) {
  launch_each(device, "the embedding", out.elements() / kLaneColumns,
              Forward{{embedding, tables, out}});
}

void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const EmbeddingTables& table_gradients) {
  launch_each(device, "the embedding's backward pass", gradient.elements() / kLaneColumns,
              Backward{{embedding, table_gradients, gradient}});
}

}  // namespace hastu::ops::gpu
