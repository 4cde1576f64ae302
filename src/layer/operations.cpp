#include "layer/operations.h"

namespace hastu::layer {
namespace {

int parts_in(Columns columns) {
  return columns == Columns::kAll ? kParts : kParts / 2;
}

}  // namespace

bool expansion_is_unfused(const Config& config, Columns columns) {
  const Widths widths(config);
  return config.fp8 ||
         !ops::runs_as_single_kernel(config.dtype, widths.model, parts_in(columns) * widths.inner);
}

ops::NormedLinear without_backward(ops::NormedLinear op) {
  op.linear = {};
  if (op.fp8_scratch.present()) op.normed = {};
  return op;
}

Operations::Operations(const Call& call, bool fused_silu, Columns columns)
    : config_(call.config),
      weights_(call.weights),
      batch_(call.batch),
      saved_(call.activations),
      input_(call.input),
      all_reduce_(call.all_reduce),
      widths_(call.config),
      rows_(call.input.size(0)),
      fused_silu_(fused_silu),
      columns_(columns) {}

ops::NormedLinear Operations::expansion() const {
  const int u_columns = config_.uvqk_order == UvqkOrder::kByPart ? widths_.inner : widths_.head;
  const bool skips_u = fused_silu_ && columns_ != Columns::kVAndK;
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
          .unread = {.period = parts_in(columns_) * u_columns, .count = skips_u ? u_columns : 0},
          .normed = used(saved_.normed),
          .linear = used(saved_.linear),
          .fp8_scratch = saved_.fp8_scratch};
}

attention::Problem Operations::attention() const {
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

ops::NormedLinear Operations::projection() const {
  return {.norm = {.input = as_heads(saved_.attended),
                   .segment_width = config_.head_dim,
                   .real_rows = real_rows(),
                   .epsilon = config_.norm_epsilon,
                   .weight = weights_.output_norm_weight,
                   .bias = weights_.output_norm_bias,
                   .gate = part(fused_silu_ ? saved_.linear : saved_.uvqk, kU),
                   .gate_before_silu = fused_silu_,
                   .dropout = ops::Dropout(config_.dropout, used(batch_.dropout_keys),
                                           config_.dropout_stream,
                                           config_.tensor_parallel_rank * widths_.inner),
                   .statistics = saved_.output_statistics.rows(2 * rows_),
                   .split = split()},
          .weight = weights_.projection_weight,
          .bias = on_rank_0(weights_.projection_bias),
          .addend = residual(input_),
          .normed = used(saved_.gated),
          .fp8_scratch = saved_.fp8_scratch};
}

void Operations::expand_into_pages(const Device& device, const ops::Gemm& gemm,
                                   const Cache& cache) const {
  ops::NormedLinear op = without_backward(expansion());
  const Tensor matrix = used(saved_.uvqk);
  if (!cache.slots.present()) return ops::normed_linear_forward(device, gemm, op, matrix);
  op.activated = ops::fuses_silu(device, op, matrix);  // otherwise the storing applies it
  ops::normed_linear_forward(device, gemm, op, matrix);
  store_in_pages(device, {matrix.reshape({rows_, config_.heads, parts_in(columns_), widths_.head}),
                          !op.activated, cache.slots, cache.paged.pages});
}

attention::Preactivation Operations::preactivation(Part which, const Tensor& bias_gradient) const {
  if (!fused_silu_) return {};
  if (!bias_gradient.present()) return {part(saved_.linear, which)};
  return {part(saved_.linear, which), part_of_rows(bias_gradient, 1, which).select(0, 0)};
}

Tensor Operations::part_of_rows(const Tensor& uvqk, int64_t rows, Part which) const {
  if (config_.uvqk_order == UvqkOrder::kByPart) {
    return uvqk.reshape({rows, kParts, config_.heads, widths_.head}).select(1, which);
  }
  const int parts = parts_in(columns_);
  return uvqk.reshape({rows, config_.heads, parts, widths_.head}).select(2, index_of(which, parts));
}

ops::NormSplit Operations::split() const {
  if (config_.tensor_parallel_size == 1) return {};
  return {config_.tensor_parallel_size, saved_.split_sums.rows(2 * rows_), all_reduce_};
}

void Backward::projection(const Device& device, const ops::Gemm& gemm,
                          const Tensor& out_gradient) const {
  ops::normed_linear_backward(
      device, gemm, layer.projection(),
      {.out = out_gradient,
       .normed = layer.used(scratch.gated),
       .norm = {.input = layer.as_heads(scratch.attended),
                .gate = layer.part(scratch.uvqk, kU),
                .weight = weights.output_norm_weight,
                .bias = weights.output_norm_bias,
                .gate_bias = layer.preactivation(kU, weights.uvqk_bias).bias_gradient},
       .weight = weights.projection_weight,
       .bias = layer.on_rank_0(weights.projection_bias)});
}

attention::Gradients attention_gradients(const Backward& queries, const Backward& keys) {
  return {.dout = queries.layer.as_heads(queries.scratch.attended),
          .dq = queries.layer.part(queries.scratch.uvqk, kQ),
          .dk = keys.layer.part(keys.scratch.uvqk, kK),
          .dv = keys.layer.part(keys.scratch.uvqk, kV),
          .position_table = keys.weights.position_bias,
          .time_table = keys.weights.time_bias,
          .scratch = keys.scratch.attention,
          .before_q = queries.layer.preactivation(kQ, queries.weights.uvqk_bias),
          .before_k = keys.layer.preactivation(kK, keys.weights.uvqk_bias),
          .before_v = keys.layer.preactivation(kV, keys.weights.uvqk_bias)};
}

void Backward::expansion(const Device& device, const ops::Gemm& gemm, const Tensor& addend,
                         const Tensor& input_gradient) const {
  ops::normed_linear_backward(device, gemm, layer.expansion(),
                              {.out = layer.used(scratch.uvqk),
                               .normed = layer.used(scratch.normed),
                               .norm = {.input = layer.as_one_segment(input_gradient),
                                        .addend = layer.as_one_segment(addend),
                                        .weight = weights.input_norm_weight,
                                        .bias = weights.input_norm_bias},
                               .weight = weights.uvqk_weight,
                               .bias = weights.uvqk_bias,
                               .silu_backward_done = layer.fuses_silu()});
}

}  // namespace hastu::layer
