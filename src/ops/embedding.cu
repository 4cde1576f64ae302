// A thread owns eight columns of one row.
#include "gpu/each.cuh"
#include "ops/embedding.h"
#include "ops/lane_math.cuh"
#include "ops/topk/fine_rows.cuh"

namespace hastu::ops::gpu {
namespace {

struct Operands {
  Operands(const Embedding& tokens, const PositionTables& tables, const Tensor& matrix)
      : embedding(tokens),

        positions(tables.positions.data<float>()),
        ages(tables.ages.data<float>()),
        rows(matrix),
        width(matrix.size(1)) {}

  Embedding embedding;
  float *positions, *ages;
  AnyFloats rows;
  int64_t width;
};

struct Forward : Operands {
  __device__ LaneValues sum_of_bag(const FeatureRows& feature, int32_t bag, int column) const {
    LaneValues sums{};
#pragma unroll 1
    for (int64_t at = feature.bags.offsets[bag]; at < feature.bags.offsets[bag + 1]; ++at) {
      const BagEntry entry = feature.bags.entries[at];
      const LaneValues values = load_values(feature.values + entry.row * width + column);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index)
        sums[index] += entry.weight * values[index];
    }
    return sums;
  }

  __device__ void operator()(int64_t lane) const {
    const int64_t row = lane * kLaneColumns / width;
    const auto column = static_cast<int>(lane * kLaneColumns - row * width);
    const Term* terms = embedding.terms_of(row);
    const Term own = terms[0];
    const FeatureRows items = embedding.features[0];  // most tokens', so not after `own`
    const int64_t position = embedding.positions[row];
    const RandomKey key = embedding.dropout.key_of(row);
    LaneValues x{};
    if (own.feature != kNoItem) {
      const auto values_of = [&](Term term) {
        if (term.row == kNoItem) return LaneValues{};
        const FeatureRows feature = term.feature == 0 ? items : embedding.features[term.feature];
        if (feature.bags.offsets != nullptr) return sum_of_bag(feature, term.row, column);
        if (feature.rounded != nullptr) {
          return load_steps(feature.rounded + term.row * width + column, feature.steps[term.row]);
        }
        return load_values(feature.values + feature.row_of(term) * width + column);
      };
      x = values_of(own);
      const LaneValues of_position = load_values(positions + position * width + column);
      LaneValues of_age{};
      if (ages != nullptr) of_age = load_values(ages + embedding.ages[row] * width + column);
#pragma unroll 1
      for (int place = 1; place < embedding.terms_per_row; ++place) {
        const LaneValues summed = values_of(terms[place]);
#pragma unroll
        for (int index = 0; index < kLaneColumns; ++index) x[index] += summed[index];
      }
      const LaneValues factors = embedding.dropout.factors(key, column);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) {
        x[index] =
            factors[index] * (embedding.scale * x[index] + of_position[index] + of_age[index]);
      }
    }
    rows.store(lane * kLaneColumns, x);
  }
};

struct Backward : Operands {
  __device__ void operator()(int64_t lane) const {
    const int64_t row = lane * kLaneColumns / width;
    const auto column = static_cast<int>(lane * kLaneColumns - row * width);
    const Term* terms = embedding.terms_of(row);
    const int64_t position = embedding.positions[row];
    const LaneValues dx = rows.load(lane * kLaneColumns);
    const LaneValues factors = embedding.dropout.factors(embedding.dropout.key_of(row), column);
    if (terms[0].feature == kNoItem) return;
    const auto add_to = [&](float* table, int64_t entry, float scale) {
#pragma unroll
      for (int first = 0; first < kLaneColumns; first += 4) {
        const float4 kept{factors[first] * dx[first], factors[first + 1] * dx[first + 1],
                          factors[first + 2] * dx[first + 2], factors[first + 3] * dx[first + 3]};
        atomic_add(table + entry * width + column + first, scale, kept);
      }
    };
    add_to(positions, position, 1);
    if (ages != nullptr) add_to(ages, embedding.ages[row], 1);
    for (int place = 0; place < embedding.terms_per_row; ++place) {
      const Term term = terms[place];
      if (term.row == kNoItem) continue;
      const FeatureRows feature = embedding.features[term.feature];
      const Bags& bags = feature.bags;
      if (bags.offsets == nullptr) {
        add_to(feature.gradients, feature.row_of(term), embedding.scale);
        continue;
      }
#pragma unroll 1
      for (int64_t at = bags.offsets[term.row]; at < bags.offsets[term.row + 1]; ++at) {
        add_to(feature.gradients, bags.entries[at].row, bags.entries[at].weight * embedding.scale);
      }
    }
  }
};

}  // namespace

void embed(const Device& device, const Embedding& embedding, const PositionTables& tables,
           const Tensor& out) {
  launch_each(device, "the embedding", out.elements() / kLaneColumns,
              Forward{{embedding, tables, out}});
}

void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const PositionTables& table_gradients) {
  launch_each(device, "the embedding's backward pass", gradient.elements() / kLaneColumns,
              Backward{{embedding, table_gradients, gradient}});
}

}  // namespace hastu::ops::gpu
