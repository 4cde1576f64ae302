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
#include "layer/operations.h"
#include "layer/padding.h"
#include "ops/checks.h"
#include "ops/norm/normed_linear.h"

namespace hastu::layer {
namespace {

// The operations check the rest.
void check_rows(const Device& device, const Call& call, const char* name, const Tensor& matrix) {
  ops::check_dense(device, name, matrix, call.config.dtype,
                   {call.input.size(0), Widths(call.config).model});
}

bool projection_is_unfused(const Config& config) {
  const Widths widths(config);
  return config.tensor_parallel_size > 1 || config.fp8 ||
         !ops::runs_as_single_kernel(config.dtype, widths.inner, widths.model);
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
  if (config.fp8) {
    fp8_scratch =
        temporary(DType::kU8, {ops::Fp8Operands::bytes(rows, std::max(widths.model, widths.inner),
                                                       std::max(widths.model, widths.uvqk))});
  }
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

void backward(const Device& device, const ops::Gemm& gemm, const Call& call, const Scratch& scratch,
              const Gradients& gradients) {
  check_rows(device, call, "a layer's input", call.input);
  check_rows(device, call, "a layer's input gradient", gradients.input);
  const bool fused_silu = attention::can_fuse_silu_backward(device, attention_problem(call));
  const Operations layer(call, fused_silu);
  const Config& config = call.config;
  // If the forward pass ran on the GPU's default kernels, it may have fused SiLU and not stored u,
  // which older kernels need.
  const bool may_lack_u =
      device.is_cuda() && !fused_silu &&
      attention::can_fuse_silu_backward(Device::on_stream(device.stream()), layer.attention());
  if (config.recompute_uvqk || may_lack_u) {
    ops::restore_activated(device, layer.expansion(), layer.used(call.activations.uvqk));
  }
  if (config.recompute_normed) ops::restore_normed(device, layer.expansion());

  const Backward pass{layer, scratch, gradients.weights};
  pass.projection(device, gemm, gradients.out);
  attention::backward(device, layer.attention(), call.schedule, attention_gradients(pass, pass));
  pass.expansion(device, gemm, layer.residual(gradients.out), gradients.input);
  if (config.tensor_parallel_size > 1) call.all_reduce(gradients.input);
}

attention::Problem attention_problem(const Call& call, const Cache& cache) {
  attention::Problem problem = attention_problem(call);
  problem.key_offsets = cache.key_offsets;
  problem.max_query_length = std::min<int>(problem.max_query_length, call.input.size(0));
  problem.cache = cache.paged;
  if (problem.bias.time_table.present()) problem.bias.key_times = cache.key_times;
  problem.scratch_limit = cache.scratch.bytes();
  return problem;
}

void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Cache& cache,
             const Tensor& out) {
  check_rows(device, call, "a layer's input", call.input);
  if (call.config.uvqk_order != UvqkOrder::kByHead) {
    throw InputError("a layer with a cache needs its UVQK weights head by head");
  }
  const Operations layer(call);
  layer.expand_into_pages(device, gemm, cache);
  attention::forward(device, attention_problem(call, cache), call.schedule,
                     layer.as_heads(call.activations.attended), cache.scratch);
  ops::normed_linear_forward(device, gemm, without_backward(layer.projection()), out);
}

}  // namespace hastu::layer
