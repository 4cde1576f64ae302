#include "ops/embedding.h"

#include <algorithm>

#include <span>
#include <vector>

#include "core/build_switches.h"
#include "core/vectorized.h"
#include "ops/checks.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

constexpr int kColumns = Dropout::kColumns;

void check(const Device& device, const PositionTables& tables, const Tensor& rows) {
  const int64_t width = round_up(rows.size(1), kColumns);
  check_dense(device, "the embedded rows", rows, activation_type_for(device, rows),
              {rows.size(0), width});
  check_dense(device, "the position table", tables.positions, DType::kF32,
              {tables.positions.size(0), width});
  if (!tables.ages.present()) return;
  check_dense(device, "the age table", tables.ages, DType::kF32, {kAgeBuckets, width});
}

// Calls visit(offset in the feature's table, weight) for each row that a term stands for.
template <class Visit>
void for_each_row(const FeatureRows& feature, Term term, int64_t width, const Visit& visit) {
  const Bags& bags = feature.bags;
  if (bags.offsets == nullptr) return visit(feature.row_of(term) * width, 1.0F);
  for (int64_t index = bags.offsets[term.row]; index < bags.offsets[term.row + 1]; ++index) {
    visit(bags.entries[index].row * width, bags.entries[index].weight);
  }
}

// Null if there is no table.
float* age_row(const Embedding& embedding, const Tensor& table, int64_t row) {
  return table.present() ? table.data<float>() + embedding.ages[row] * table.size(1) : nullptr;
}

void embed_row(const Embedding& embedding, const PositionTables& tables, int64_t row, int64_t width,
               float* x) {
  std::fill_n(x, width, 0.0F);
  const Term* terms = embedding.terms_of(row);
  if (terms[0].feature == kNoItem) return;
  for (const Term term : std::span(terms, embedding.terms_per_row)) {
    if (term.row == kNoItem) continue;
    const FeatureRows& feature = embedding.features[term.feature];
    for_each_row(feature, term, width, [&](int64_t offset, float weight) {
      add_multiple(x, weight, feature.values + offset, width);
    });
  }
  const float* position = tables.positions.data<float>() + embedding.positions[row] * width;
  const float* age = age_row(embedding, tables.ages, row);
  const RandomKey key = embedding.dropout.key_of(row);
  for (int first = 0; first < width; first += kColumns) {
    const Dropout::Factors factors = embedding.dropout.factors(key, first);
#pragma omp simd
    for (int index = 0; index < kColumns; ++index) {
      const int column = first + index;
      x[column] = factors[index] * (embedding.scale * x[column] + position[column]);
    }
    for (int index = 0; age != nullptr && index < kColumns; ++index) {
      x[first + index] += factors[index] * age[first + index];
    }
  }
}

void add_gradients(const Embedding& embedding, const Tensor& gradient,
                   const PositionTables& table_gradients) {
  const int64_t width = gradient.size(1);
  std::vector<float> kept(width);
  for (int64_t row = 0; row < gradient.size(0); ++row) {
    const Term* terms = embedding.terms_of(row);
    if (terms[0].feature == kNoItem) continue;
    const float* dx = gradient.data<float>() + row * width;
    const RandomKey key = embedding.dropout.key_of(row);
    for (int first = 0; first < width; first += kColumns) {
      const Dropout::Factors factors = embedding.dropout.factors(key, first);
#pragma omp simd
      for (int index = 0; index < kColumns; ++index) {
        kept[first + index] = factors[index] * dx[first + index];
      }
    }
    const auto add_to = [&](float* sums, float scale) {
      add_multiple(sums, scale, kept.data(), width);
    };
    for (const Term term : std::span(terms, embedding.terms_per_row)) {
      if (term.row == kNoItem) continue;
      const FeatureRows& feature = embedding.features[term.feature];
      for_each_row(feature, term, width, [&](int64_t offset, float weight) {
        add_to(feature.gradients + offset, weight * embedding.scale);
      });
    }
    add_to(table_gradients.positions.data<float>() + embedding.positions[row] * width, 1);
    if (float* age = age_row(embedding, table_gradients.ages, row)) add_to(age, 1);
  }
}

}  // namespace

void embed(const Device& device, const Embedding& embedding, const PositionTables& tables,
           const Tensor& out) {
  check(device, tables, out);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::embed(device, embedding, tables, out);
  }
  const int64_t width = out.size(1);
#pragma omp parallel for
  for (int64_t row = 0; row < out.size(0); ++row) {
    vectorized([&] { embed_row(embedding, tables, row, width, out.data<float>() + row * width); });
  }
}

void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const PositionTables& table_gradients) {
  check(device, table_gradients, gradient);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      return gpu::embed_backward(device, embedding, gradient, table_gradients);
    }
  }
  // One thread, since rows share table entries and the work is slight.
  vectorized([&] { add_gradients(embedding, gradient, table_gradients); });
}

}  // namespace hastu::ops
