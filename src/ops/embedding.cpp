#include "ops/embedding.h"

#include <algorithm>

#include "core/build_switches.h"
#include "ops/checks.h"

namespace hastu::ops {
namespace {

constexpr int kColumns = Dropout::kColumns;

void check(const Device& device, const EmbeddingTables& tables, const Tensor& rows) {
  const int64_t width = round_up(rows.size(1), kColumns);
  check_dense(device, "the embedded rows", rows, activation_type_for(device, rows),
              {rows.size(0), width});
  check_dense(device, "the item table", tables.items, DType::kF32, {tables.items.size(0), width});
  check_dense(device, "the position table", tables.positions, DType::kF32,
              {tables.positions.size(0), width});
  if (!tables.ages.present()) return;
  check_dense(device, "the age table", tables.ages, DType::kF32, {kAgeBuckets, width});
}

// Null if there is no table.
float* age_row(const Embedding& embedding, const Tensor& table, int64_t row) {
  return table.present() ? table.data<float>() + embedding.ages[row] * table.size(1) : nullptr;
}

}  // namespace

void embed(const Device& device, const Embedding& embedding, const EmbeddingTables& tables,
           const Tensor& out) {
  check(device, tables, out);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::embed(device, embedding, tables, out);
  }
  const int64_t width = out.size(1);
#pragma omp parallel for
  for (int64_t row = 0; row < out.size(0); ++row) {
    float* x = out.data<float>() + row * width;
    if (embedding.items[row] == kNoItem) {
      std::fill_n(x, width, 0.0F);
      continue;
    }
    const float* item = tables.items.data<float>() + embedding.items[row] * width;
    const float* position = tables.positions.data<float>() + embedding.positions[row] * width;
    const float* age = age_row(embedding, tables.ages, row);
    const RandomKey key = embedding.dropout.key_of(row);
    for (int first = 0; first < width; first += kColumns) {
      const Dropout::Factors factors = embedding.dropout.factors(key, first);
#pragma omp simd
      for (int index = 0; index < kColumns; ++index) {
        const int column = first + index;
        x[column] = factors[index] * (embedding.item_scale * item[column] + position[column]);
      }
      for (int index = 0; age != nullptr && index < kColumns; ++index) {
        x[first + index] += factors[index] * age[first + index];
      }
    }
  }
}

void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const EmbeddingTables& table_gradients) {
  check(device, table_gradients, gradient);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      return gpu::embed_backward(device, embedding, gradient, table_gradients);
    }
  }
  // One thread, since rows share table entries and the work is slight.
  const int64_t width = gradient.size(1);
  for (int64_t row = 0; row < gradient.size(0); ++row) {
    if (embedding.items[row] == kNoItem) continue;
    const float* dx = gradient.data<float>() + row * width;
    float* item = table_gradients.items.data<float>() + embedding.items[row] * width;
    float* position = table_gradients.positions.data<float>() + embedding.positions[row] * width;
    float* age = age_row(embedding, table_gradients.ages, row);
    const RandomKey key = embedding.dropout.key_of(row);
    for (int first = 0; first < width; first += kColumns) {
      const Dropout::Factors factors = embedding.dropout.factors(key, first);
#pragma omp simd
      for (int index = 0; index < kColumns; ++index) {
        const float kept = factors[index] * dx[first + index];
        item[first + index] += embedding.item_scale * kept;
        position[first + index] += kept;
      }
      for (int index = 0; age != nullptr && index < kColumns; ++index) {
        age[first + index] += factors[index] * dx[first + index];
      }
    }
  }
}

}  // namespace hastu::ops
