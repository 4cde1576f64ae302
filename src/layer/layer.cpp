// A layer is three operations, and its backward pass is theirs in reverse:
//
//   x --[expansion: norm, W_uvqk, SiLU]--> uvqk --[attention]--> attended
//   attended, u --[projection: norm, gate, dropout, W_projection, + x]--> y
//
// Under tensor parallelism each rank computes a term of y, and in the backward pass one of x's
// gradient, and an all-reduce sums them. Rank 0 alone adds the residual and the projection's bias.

#include "layer/layer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/portable.h"
#include "layer/padding.h"
#include "layer/pages.h"
#include "ops/checks.h"
#include "ops/norm/normed_linear.h"

namespace hastu::layer {
namespace {

bool expansion_is_unfused(const Config& config) {
  const Widths widths(config);
  return !ops::runs_as_single_kernel(config.dtype, widths.model, widths.uvqk);
}

bool projection_is_unfused(const Config& config) {
  const Widths widths(config);
  return config.tensor_parallel_size > 1 ||
         !ops::runs_as_single_kernel(config.dtype, widths.inner, widths.model);
}

// The arguments of a call's three operations, and the views of its rows that they are made of.
class Operations {
 public:
  // With `gate_before_silu`, the projection reads u's pre-activation and applies SiLU itself, so u
  // need not be stored.
  explicit Operations(const Call& call, bool gate_before_silu = false)
      : config_(call.config),
        weights_(call.weights),
        batch_(call.batch),
        saved_(call.activations),
        input_(call.input),
        all_reduce_(call.all_reduce),
        widths_(call.config),
        rows_(call.input.size(0)),
        gate_before_silu_(gate_before_silu) {}

  ops::NormedLinear expansion() const {
    const int u_columns = config_.uvqk_order == UvqkOrder::kByPart ? widths_.inner : widths_.head;
    return {.norm = {.input = as_one_segment(input_),
                     .segment_width = config_.width,
                     .real_rows = real_rows(),
                     .epsilon = config_.norm_epsilon,
                     .weight = weights_.input_norm_weight,
                     .bias = weights_.input_norm_bias,
                     .statistics = saved_.input_statistics.rows(2 * rows_)},
            .weight = weights_.uvqk_weight,
            .bias = weights_.uvqk_bias,
            .activated = true,
            .unread = {.period = kParts * u_columns, .count = gate_before_silu_ ? u_columns : 0},
            .normed = used(saved_.normed),
            .linear = used(saved_.linear)};
  }

  attention::Problem attention() const {
    const bool timed = weights_.time_bias.present();
    return {.q = part(saved_.uvqk, kQ),
            .k = part(saved_.uvqk, kK),
            .v = part(saved_.uvqk, kV),
            .query_offsets = batch_.offsets,
            .key_offsets = batch_.offsets,
            .max_query_length = config_.max_length,
            .max_key_length = config_.max_length,
            .mask = config_.mask,
            .contexts = batch_.contexts,
            .targets = batch_.targets,
            .bias = {.position_table = weights_.position_bias,
                     .time_table = weights_.time_bias,
                     .query_times = timed ? used(batch_.query_times) : Tensor(),
                     .key_times = timed ? used(batch_.key_times) : Tensor()},
            .alpha = config_.alpha,
            .divisor = config_.divisor,
            .scratch_limit = config_.attention_scratch_limit};
  }

  ops::NormedLinear projection() const {
    return {.norm = {.input = as_heads(saved_.attended),
                     .segment_width = config_.head_dim,
                     .real_rows = real_rows(),
                     .epsilon = config_.norm_epsilon,
                     .weight = weights_.output_norm_weight,
                     .bias = weights_.output_norm_bias,
                     .gate = part(gate_before_silu_ ? saved_.linear : saved_.uvqk, kU),
                     .gate_before_silu = gate_before_silu_,
                     .dropout = ops::Dropout(config_.dropout, used(batch_.dropout_keys),
                                             config_.dropout_stream,
                                             config_.tensor_parallel_rank * widths_.inner),
                     .statistics = saved_.output_statistics.rows(2 * rows_),
                     .split = split()},
            .weight = weights_.projection_weight,
            .bias = on_rank_0(weights_.projection_bias),
            .addend = config_.residual ? on_rank_0(input_) : Tensor(),
            .normed = used(saved_.gated)};
  }

  Tensor on_rank_0(const Tensor& term) const {
    return config_.tensor_parallel_rank == 0 ? term : Tensor();
  }
  Tensor used(const Tensor& planned) const {
    return planned.present() ? planned.rows(rows_) : planned;
  }
  Tensor as_one_segment(const Tensor& matrix) const {
    return matrix.reshape({rows_, 1, widths_.model});
  }
  Tensor as_heads(const Tensor& planned) const {
    return used(planned).reshape({rows_, config_.heads, widths_.head});
  }
  Tensor part(const Tensor& uvqk, Part which) const {
    return part_of_rows(used(uvqk), rows_, which);
  }

  // The pre-activation of u, v, q or k, and its columns of the bias's gradient.
  attention::Preactivation preactivation(Part which, const Tensor& bias_gradient) const {
    if (!bias_gradient.present()) return {part(saved_.linear, which)};
    return {part(saved_.linear, which), part_of_rows(bias_gradient, 1, which).select(0, 0)};
  }

 private:
  Tensor part_of_rows(const Tensor& uvqk, int64_t rows, Part which) const {
    if (config_.uvqk_order == UvqkOrder::kByPart) {
      return uvqk.reshape({rows, kParts, config_.heads, widths_.head}).select(1, which);
    }
    return uvqk.reshape({rows, config_.heads, kParts, widths_.head}).select(2, which);
  }
  ops::NormSplit split() const {
    if (config_.tensor_parallel_size == 1) return {};
    return {config_.tensor_parallel_size, saved_.split_sums.rows(2 * rows_), all_reduce_};
  }
  Tensor real_rows() const { return batch_.offsets.slice(0, batch_.offsets.size(0) - 1, 1); }

  const Config& config_;
  const Weights& weights_;
  const Batch& batch_;
  const Activations& saved_;
  const Tensor& input_;
  const std::function<void(const Tensor&)>& all_reduce_;
  Widths widths_;
  int64_t rows_;
  bool gate_before_silu_;
};

// The operations check the rest.
void check_rows(const Device& device, const Call& call, const char* name, const Tensor& matrix) {
  ops::check_dense(device, name, matrix, call.config.dtype,
                   {call.input.size(0), Widths(call.config).model});
}

}  // namespace

Widths::Widths(const Config& config)
    : model(padded(config.width)),
      head(padded(config.head_dim)),
      inner(config.heads * head),
      uvqk(kParts * inner) {}

Activations::Activations(const Config& config, int64_t rows, const Allocate& lasting,
                         const Allocate& temporary) {
  const Widths widths(config);
  if (config.dtype != DType::kF32 && std::max(widths.model, widths.inner) > ops::kMaxGpuNormWidth) {
    throw InputError(fmt::format(
        "on a GPU a layer's width, and its heads times their dimension, are at most {}; got {} and "
        "{} x {}",
        ops::kMaxGpuNormWidth, config.width, config.heads, widths.head));
  }
  const auto matrix = [&](int width, bool recomputed = false) {
    return (recomputed ? temporary : lasting)(config.dtype, {rows, width});
  };
  input_statistics = lasting(DType::kF32, {2 * rows});
  if (expansion_is_unfused(config)) {
    normed = matrix(widths.model, config.recompute_normed);
    linear = matrix(widths.uvqk);
  }
  uvqk = matrix(widths.uvqk, config.recompute_uvqk);
  attended = matrix(widths.inner);
  output_statistics = lasting(DType::kF32, {2 * rows});
  if (projection_is_unfused(config)) gated = matrix(widths.inner);
  if (config.tensor_parallel_size > 1) split_sums = lasting(DType::kF32, {2 * rows});
}

Scratch::Scratch(const Config& config, int64_t rows, const Allocate& allocate) {
  const Widths widths(config);
  const auto matrix = [&](int width) { return allocate(config.dtype, {rows, width}); };
  if (projection_is_unfused(config)) gated = matrix(widths.inner);
  attended = matrix(widths.inner);
  uvqk = matrix(widths.uvqk);
  if (expansion_is_unfused(config)) normed = matrix(widths.model);
}

attention::Problem attention_problem(const Call& call) {
  return Operations(call).attention();
}

void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Tensor& out) {
  check_rows(device, call, "a layer's input", call.input);
  const Operations layer(call, attention::can_fuse_silu_backward(device, attention_problem(call)));
  const Activations& saved = call.activations;
  ops::normed_linear_forward(device, gemm, layer.expansion(), layer.used(saved.uvqk));
  attention::forward(device, layer.attention(), call.schedule, layer.as_heads(saved.attended));
  ops::normed_linear_forward(device, gemm, layer.projection(), out);
  if (call.config.tensor_parallel_size > 1) call.all_reduce(out);
}

// The projection writes u's columns of the gradient of uvqk, and attention the other three. Where
// the kernels can, each fuses the SiLU backward for its columns, which saves the largest
// element-wise kernel of all.
void backward(const Device& device, const ops::Gemm& gemm, const Call& call, const Scratch& scratch,
              const Gradients& gradients) {
  check_rows(device, call, "a layer's input", call.input);
  check_rows(device, call, "a layer's input gradient", gradients.input);
  const bool fused_silu = attention::can_fuse_silu_backward(device, attention_problem(call));
  const Operations layer(call, fused_silu);
  const Config& config = call.config;
  const Weights& weights = gradients.weights;
  // The forward pass may have run on the GPU's own kernels, and this one on older ones.
  const bool may_lack_u =
      device.is_cuda() && !fused_silu &&
      attention::can_fuse_silu_backward(Device::on_stream(device.stream()), layer.attention());
  if (config.recompute_uvqk || may_lack_u) {
    ops::restore_activated(device, layer.expansion(), layer.used(call.activations.uvqk));
  }
  if (config.recompute_normed) ops::restore_normed(device, layer.expansion());
  const auto before = [&](Part part) {
    return fused_silu ? layer.preactivation(part, weights.uvqk_bias) : attention::Preactivation{};
  };

  ops::normed_linear_backward(device, gemm, layer.projection(),
                              {.out = gradients.out,
                               .normed = layer.used(scratch.gated),
                               .norm = {.input = layer.as_heads(scratch.attended),
                                        .gate = layer.part(scratch.uvqk, kU),
                                        .weight = weights.output_norm_weight,
                                        .bias = weights.output_norm_bias,
                                        .gate_bias = before(kU).bias_gradient},
                               .weight = weights.projection_weight,
                               .bias = layer.on_rank_0(weights.projection_bias)});
  attention::backward(device, layer.attention(), call.schedule,
                      {.dout = layer.as_heads(scratch.attended),
                       .dq = layer.part(scratch.uvqk, kQ),
                       .dk = layer.part(scratch.uvqk, kK),
                       .dv = layer.part(scratch.uvqk, kV),
                       .position_table = weights.position_bias,
                       .time_table = weights.time_bias,
                       .scratch = scratch.attention,
                       .before_q = before(kQ),
                       .before_k = before(kK),
                       .before_v = before(kV)});
  ops::normed_linear_backward(
      device, gemm, layer.expansion(),
      {.out = layer.used(scratch.uvqk),
       .normed = layer.used(scratch.normed),
       .norm = {.input = layer.as_one_segment(gradients.input),
                .addend = config.residual ? layer.on_rank_0(layer.as_one_segment(gradients.out))
                                          : Tensor(),
                .weight = weights.input_norm_weight,
                .bias = weights.input_norm_bias},
       .weight = weights.uvqk_weight,
       .bias = weights.uvqk_bias,
       .silu_backward_done = fused_silu});
  if (config.tensor_parallel_size > 1) call.all_reduce(gradients.input);
}

attention::Problem attention_problem(const Call& call, const Cache& cache) {
  attention::Problem problem = attention_problem(call);
  problem.key_offsets = cache.key_offsets;
  problem.max_query_length = std::min<int>(problem.max_query_length, call.input.size(0));
  if (!cache.gathered.present()) {
    problem.cache = cache.paged;
    return problem;
  }
  problem.k = cache.gathered.select(0, 0);
  problem.v = cache.gathered.select(0, 1);
  if (problem.bias.key_times.present()) problem.bias.key_times = call.batch.key_times;
  return problem;
}

void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Cache& cache,
             const Tensor& out) {
  check_rows(device, call, "a layer's input", call.input);
  const Config& config = call.config;
  if (config.uvqk_order != UvqkOrder::kByHead) {
    throw InputError("a layer with a cache needs its UVQK weights head by head");
  }
  const Operations layer(call);
  const Tensor matrix = layer.used(call.activations.uvqk);
  const Tensor uvqk = matrix.reshape({matrix.size(0), config.heads, kParts, Widths(config).head});

  ops::NormedLinear expansion = layer.expansion();
  expansion.activated = !expansion_is_unfused(config);  // otherwise storing the pages applies SiLU
  ops::normed_linear_forward(device, gemm, expansion, matrix);
  store_in_pages(device, {uvqk, !expansion.activated, cache.slots, cache.paged.pages});
  if (cache.gathered.present()) {
    gather_pages(device, {.cache = cache.paged,
                          .uvqk = uvqk,
                          .query_offsets = call.batch.offsets,
                          .key_offsets = cache.key_offsets,
                          .targets = call.batch.targets,
                          .max_keys = config.max_length,
                          .packed = cache.gathered});
  }
  attention::forward(device, attention_problem(call, cache), call.schedule,
                     layer.as_heads(call.activations.attended), cache.scratch);
  ops::normed_linear_forward(device, gemm, layer.projection(), out);
}

}  // namespace hastu::layer
