// The layer is split into two calls, each with half of W_uvqk's columns. Their activations, and
// those activations' gradients, share the whole layer's matrices: the keys' come first.

#include "layer/last_layer.h"

#include <algorithm>

#include "core/portable.h"
#include "layer/operations.h"

namespace hastu::layer {
namespace {

// In kByHead order the parts alternate between the halves: U, V, Q, K. This is one half of a UVQK
// weight or bias, with a row for each part of each head.
Tensor rows_of_half(const Tensor& whole, const Widths& widths, Columns half) {
  const int64_t rows = whole.elements() / 2 / widths.head;
  return whole.reshape({rows, 2, widths.head}).select(1, half == Columns::kUAndQ ? 0 : 1);
}

// Returns `copy`, or nothing if there is no `whole`.
Tensor copy_half(const Device& device, const Tensor& whole, const Widths& widths, Columns half,
                 const Tensor& copy) {
  if (!whole.present()) return {};
  const Tensor from = rows_of_half(whole, widths, half);
  ops::copy_rows(device, from, copy.reshape(from.shape()));
  return copy;
}

void copy_half_back(const Device& device, const Tensor& copy, const Widths& widths, Columns half,
                    const Tensor& whole) {
  if (!whole.present()) return;
  const Tensor to = rows_of_half(whole, widths, half);
  ops::copy_rows(device, copy.reshape(to.shape()), to);
}

// The memory for one half's [rows, uvqk / 2] matrix, within a whole layer's.
Tensor share_of(const Tensor& uvqk, Columns half) {
  if (!uvqk.present()) return {};
  return uvqk.reshape({2, uvqk.size(0), uvqk.size(1) / 2})
      .select(0, half == Columns::kUAndQ ? 1 : 0);
}

// The whole layer, on the queries' rows.
Call call_on_queries(Call call, const Queries& queries) {
  const QueryMemory& memory = queries.memory;
  call.batch = queries.batch;
  call.input = memory.input.rows(queries.rows.count);
  call.activations.input_statistics = memory.input_statistics;
  call.activations.normed = memory.normed;
  return call;
}

// One of the two calls.
class HalfLayer {
 public:
  HalfLayer(const Call& whole, const Queries& queries, Columns half)
      : whole_(whole),
        widths_(whole.config),
        half_(half),
        copies_(half == Columns::kUAndQ ? queries.memory.u_and_q : queries.memory.v_and_k),
        call_(half == Columns::kUAndQ ? call_on_queries(whole, queries) : whole) {
    call_.weights.uvqk_weight = copies_.weight;
    if (whole.weights.uvqk_bias.present()) call_.weights.uvqk_bias = copies_.bias;
    call_.activations.linear = share_of(whole.activations.linear, half);
    call_.activations.uvqk = share_of(whole.activations.uvqk, half);
  }

  const Call& call() const { return call_; }
  Operations operations(bool fused_silu = false) const {
    return Operations(call_, fused_silu, half_);
  }

  void copy_weights(const Device& device) const {
    copy_half(device, whole_.weights.uvqk_weight, widths_, half_, copies_.weight);
    copy_half(device, whole_.weights.uvqk_bias, widths_, half_, copies_.bias);
  }
  void expand(const Device& device, const ops::Gemm& gemm, bool fused_silu) const {
    copy_weights(device);
    const Operations layer = operations(fused_silu);
    ops::normed_linear_forward(device, gemm, layer.expansion(), layer.used(call_.activations.uvqk));
  }

  Scratch scratch_in(Scratch scratch) const {
    scratch.uvqk = share_of(scratch.uvqk, half_);
    return scratch;
  }
  // The backward pass adds to copies of its columns' gradients, which then go back.
  Weights borrow(const Device& device, Weights gradients) const {
    gradients.uvqk_weight =
        copy_half(device, gradients.uvqk_weight, widths_, half_, copies_.weight_gradient);
    gradients.uvqk_bias =
        copy_half(device, gradients.uvqk_bias, widths_, half_, copies_.bias_gradient);
    return gradients;
  }
  void give_back(const Device& device, const Weights& gradients) const {
    copy_half_back(device, copies_.weight_gradient, widths_, half_, gradients.uvqk_weight);
    copy_half_back(device, copies_.bias_gradient, widths_, half_, gradients.uvqk_bias);
  }

 private:
  const Call& whole_;
  Widths widths_;
  Columns half_;
  const QueryMemory::Half& copies_;
  Call call_;
};

// Fusing SiLU needs the pre-activations, which an expansion in a single kernel does not store.
bool can_fuse_silu(const Device& device, const Config& config, const attention::Problem& problem) {
  return expansion_is_unfused(config, Columns::kUAndQ) &&
         attention::can_fuse_silu_backward(device, problem);
}

}  // namespace

QueryMemory::QueryMemory(const Config& config, int64_t queries, bool backward,
                         const Allocate& allocate) {
  const Widths widths(config);
  for (Half* half : {&u_and_q, &v_and_k}) {
    half->weight = allocate(config.dtype, {widths.model, widths.uvqk / 2});
    half->bias = allocate(config.dtype, {widths.uvqk / 2});
    if (!backward) continue;
    half->weight_gradient = allocate(DType::kF32, half->weight.shape());
    half->bias_gradient = allocate(DType::kF32, half->bias.shape());
  }
  input = allocate(config.dtype, {queries, widths.model});
  input_statistics = allocate(DType::kF32, {2 * queries});
  if (expansion_is_unfused(config)) normed = allocate(config.dtype, input.shape());
  output = backward ? allocate(config.dtype, input.shape()) : input;
}

attention::Problem attention_problem(const Call& call, const Queries& queries) {
  const attention::Problem of_queries =
      HalfLayer(call, queries, Columns::kUAndQ).operations().attention();
  attention::Problem problem = HalfLayer(call, queries, Columns::kVAndK).operations().attention();
  problem.q = of_queries.q;
  problem.query_offsets = of_queries.query_offsets;
  problem.bias.query_times = of_queries.bias.query_times;
  problem.max_query_length = static_cast<int>(
      std::min<int64_t>(ceil_div(problem.max_key_length, queries.step), queries.rows.count));
  problem.mask.query_step = queries.step;
  return problem;
}

void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Queries& queries,
             const Tensor& out) {
  const attention::Problem problem = attention_problem(call, queries);
  const bool fused_silu = can_fuse_silu(device, call.config, problem);
  const HalfLayer of_keys(call, queries, Columns::kVAndK);
  const HalfLayer of_queries(call, queries, Columns::kUAndQ);
  const Operations layer = of_queries.operations(fused_silu);
  const Tensor output = layer.used(queries.memory.output);

  ops::gather_rows(device, call.input, queries.rows, of_queries.call().input);
  of_keys.expand(device, gemm, fused_silu);
  of_queries.expand(device, gemm, fused_silu);
  attention::forward(device, problem, call.schedule, layer.as_heads(call.activations.attended));
  ops::normed_linear_forward(device, gemm, layer.projection(), output);
  if (call.config.tensor_parallel_size > 1) call.all_reduce(output);
  ops::scatter_rows(device, output, queries.rows, out);
}

void backward(const Device& device, const ops::Gemm& gemm, const Call& call, const Queries& queries,
              const Scratch& scratch, const Tensor& gradient, const Weights& weight_gradients) {
  const attention::Problem problem = attention_problem(call, queries);
  const bool fused_silu = can_fuse_silu(device, call.config, problem);
  const HalfLayer of_keys(call, queries, Columns::kVAndK);
  const HalfLayer of_queries(call, queries, Columns::kUAndQ);
  const Backward key_side{of_keys.operations(fused_silu), of_keys.scratch_in(scratch),
                          of_keys.borrow(device, weight_gradients)};
  const Backward query_side{of_queries.operations(fused_silu), of_queries.scratch_in(scratch),
                            of_queries.borrow(device, weight_gradients)};
  const Tensor query_gradient = queries.memory.output.rows(queries.rows.count);

  ops::gather_rows(device, gradient, queries.rows, query_gradient);
  query_side.projection(device, gemm, query_gradient);
  attention::backward(device, problem, call.schedule, attention_gradients(query_side, key_side));
  query_side.expansion(device, gemm, query_side.layer.residual(query_gradient), query_gradient);
  ops::scatter_rows(device, query_gradient, queries.rows, gradient);
  key_side.expansion(device, gemm, /*addend=*/gradient, gradient);
  of_keys.give_back(device, weight_gradients);
  of_queries.give_back(device, weight_gradients);
  if (call.config.tensor_parallel_size > 1) call.all_reduce(gradient);
}

attention::Problem attention_problem(const Call& call, const Cache& cache, const Queries& queries) {
  return attention_problem(call_on_queries(call, queries), cache);
}

// Attention reads the targets' keys and values beside their queries, so the queries take a whole
// layer.
void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Cache& cache,
             const Queries& queries, const Tensor& out) {
  const HalfLayer of_keys(call, queries, Columns::kVAndK);
  of_keys.copy_weights(device);
  of_keys.operations().expand_into_pages(device, gemm, cache);

  const Call on_queries = call_on_queries(call, queries);
  Cache stored = cache;
  stored.slots = {};
  ops::gather_rows(device, call.input, queries.rows, on_queries.input);
  forward(device, gemm, on_queries, stored, on_queries.input);
  ops::scatter_rows(device, on_queries.input, queries.rows, out);
}

}  // namespace hastu::layer
