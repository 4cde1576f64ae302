// A model's last layer, whose output is read only where a prediction is made. Every row gives a key
// and a value, and all else is computed for the queries alone:
//
//   x ----------[V and K of W_uvqk]--> v, k --+
//   x[queries] -[U and Q of W_uvqk]--> u, q --+--[attention]--[projection]--> y[queries]
//
// The calls are those of layer.h, for UvqkOrder::kByHead. They write only the queries' rows of
// `out`.
#pragma once

#include "layer/layer.h"
#include "ops/row_list.h"

namespace hastu::layer {

// What it needs besides a whole layer's memory, for up to `queries` of them.
struct QueryMemory {
  QueryMemory() = default;
  QueryMemory(const Config& config, int64_t queries, bool backward, const Allocate& allocate);

  // Copies of half of the UVQK columns.
  struct Half {
    Tensor weight, bias, weight_gradient, bias_gradient;
  };
  Half u_and_q, v_and_k;
  Tensor input, input_statistics, normed;
  Tensor output;  // and later its gradient
};

// The last rows of each sequence, or every `step`th of those.
struct Queries {
  ops::RowList rows;  // with negative entries past the last offset
  int step = 1;
  Batch batch;  // of these rows alone
  QueryMemory memory;
};

attention::Problem attention_problem(const Call& call, const Queries& queries);
void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Queries& queries,
             const Tensor& out);
// It follows forward() with no other layer's between them, so it has nothing to recompute. Turns
// `gradient` from the output's, which must be zero in all other rows, into the input's.
void backward(const Device& device, const ops::Gemm& gemm, const Call& call, const Queries& queries,
              const Scratch& scratch, const Tensor& gradient, const Weights& weight_gradients);

// With a cache, the step is 1.
attention::Problem attention_problem(const Call& call, const Cache& cache, const Queries& queries);
void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Cache& cache,
             const Queries& queries, const Tensor& out);

}  // namespace hastu::layer
