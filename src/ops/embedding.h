// A model's input: x[row] = dropout(item_scale * items[item] + positions[position] + ages[age]).
#pragma once

#include "core/device.h"
#include "core/tensor.h"
#include "ops/batch.h"
#include "ops/dropout.h"

namespace hastu::ops {

// Everything is dense, with one width, a multiple of 8.
struct Embedding {
  const int32_t* items;      // [rows]; a row of kNoItem is zero and has no gradient
  const int32_t* positions;  // [rows]
  float item_scale;
  Dropout dropout;
  const int32_t* ages;  // [rows], read if there is a table of them
};

struct EmbeddingTables {
  Tensor items, positions, ages;  // F32 [entries, width]; `ages` may be absent
};

// `out` and `gradient` are [rows, width], of a type that layers work in.
void embed(const Device& device, const Embedding& embedding, const EmbeddingTables& tables,
           const Tensor& out);
// Adds to `table_gradients`.
void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const EmbeddingTables& table_gradients);

namespace gpu {
void embed(const Device& device, const Embedding& embedding, const EmbeddingTables& tables,
           const Tensor& out);
void embed_backward(const Device& device, const Embedding& embedding, const Tensor& gradient,
                    const EmbeddingTables& table_gradients);
}  // namespace gpu

}  // namespace hastu::ops
