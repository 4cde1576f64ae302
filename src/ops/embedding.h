// A model's input: x[row] = dropout(scale * sum of its terms + positions[position] + ages[age]).
#pragma once

#include "core/device.h"
#include "core/tensor.h"
#include "ops/batch.h"
#include "ops/dropout.h"
#include "ops/embedding_bag.h"

namespace hastu::ops {

// The rows that a feature's terms index: F32 [rows, width].
struct FeatureRows {
  const float* values;
  float* gradients;        // null for inference
  const int32_t* numbers;  // the row of each slot, or null if terms are rows already
  Bags bags;               // if there are any, a term is not a row but a bag of them
  // On a GPU, in place of `values`: whole steps, whose size each row has in `steps`.
  const int16_t* rounded;
  const float* steps;

  HASTU_HOST_DEVICE int64_t row_of(Term term) const {
    return numbers != nullptr ? numbers[term.row] : term.row;
  }
};

// Everything is dense and in the device's memory, with one width, a multiple of 8.
struct Embedding {
  const Term* terms;  // [rows, terms_per_row]; a padding row is zero and has no gradient
  int terms_per_row;
  const FeatureRows* features;
  float scale;
  const int32_t* positions;  // [rows]
  const int32_t* ages;       // [rows], read if there is a table of them
  Dropout dropout;

  HASTU_HOST_DEVICE const Term* terms_of(int64_t row) const { return terms + row * terms_per_row; }
};

struct PositionTables {
  Tensor positions, ages;  // F32 [entries, width]; `ages` may be absent
};

// `out` and `gradient` are [rows, width], of a type that layers work in.
void embed(const Device& device, const Embedding& embedding, const PositionTables& tables,
           const Tensor& out);
// Adds to `table_gradients`, and to the features' gradients.
void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const PositionTables& table_gradients);

namespace gpu {
void embed(const Device& device, const Embedding& embedding, const PositionTables& tables,
           const Tensor& out);
void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const PositionTables& table_gradients);
}  // namespace gpu

}  // namespace hastu::ops
