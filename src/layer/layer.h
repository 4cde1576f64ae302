// One HSTU layer, forward and backward:
//
//   u, v, q, k = silu(norm(x) W_uvqk + b_uvqk)
//   y = x + dropout(u * norm(attention(q, k, v))) W_projection + b_projection
//
// The second norm spans all heads. The layer has no state: all its memory is the caller's, and no
// call allocates device memory or waits for the device.
//
// Widths are stored padded to multiples of 8, with zeros. Rows from the batch's last offset on are
// padding too. They may hold any finite values, which reach neither the other rows nor a
// parameter's gradient, and their own gradient is zero.
#pragma once

#include <functional>

#include "attention/attention.h"
#include "ops/gemm/gemm.h"

namespace hastu::layer {

// The order of the columns of W_uvqk.
enum class UvqkOrder {
  kByHead,  // [heads, 4, head_dim], which lets whole heads be split off
  kByPart,  // [4, heads, head_dim], NVIDIA's
};

struct Config {
  DType dtype = DType::kF32;  // of activations: F32 on the CPU, BF16 or F16 on a GPU
  bool fp8 = false;           // for the two forward GEMMs, on Hopper
  int width = 0;
  int heads = 1;
  int head_dim = 0;
  UvqkOrder uvqk_order = UvqkOrder::kByHead;
  bool residual = true;
  float norm_epsilon = 0;
  float dropout = 0;
  uint32_t dropout_stream = 0;  // layers that share dropout keys each need their own

  // See attention::Problem.
  attention::MaskRule mask;
  int max_length = 0;
  float alpha = 1;
  float divisor = 1;
  size_t attention_scratch_limit = 0;

  // To save memory, the backward pass can make norm(x), or u, v, q and k, again.
  bool recompute_normed = false;
  bool recompute_uvqk = false;

  // With the heads split among ranks, `heads` counts this rank's, and its weights are theirs alone.
  // Inputs, outputs and their gradients are whole on every rank. The gradient of a parameter that
  // belongs to no head is the sum of what the ranks get.
  int tensor_parallel_rank = 0;
  int tensor_parallel_size = 1;
};

// Widths as they are stored.
struct Widths {
  explicit Widths(const Config& config);

  int model, head, inner, uvqk;
};

// The parameters, or their gradients, which are all F32. Only the two matrices are required, and a
// norm has both its weight and its bias or neither.
struct Weights {
  Tensor input_norm_weight, input_norm_bias;    // F32 [model]
  Tensor uvqk_weight, uvqk_bias;                // [model, uvqk] and [uvqk]
  Tensor position_bias, time_bias;              // F32: attention::RelativeBias's tables
  Tensor output_norm_weight, output_norm_bias;  // F32 [inner]
  Tensor projection_weight, projection_bias;    // [inner, model] and [model]
};

// All in the device's memory, so that a captured step can run on a new batch.
struct Batch {
  Tensor offsets;                 // I32 [sequences + 1]
  Tensor contexts, targets;       // I32 [sequences], or absent: see attention/mask.h
  Tensor query_times, key_times;  // I32 [rows or more], for a time bias
  Tensor dropout_keys;            // I64 [rows or more], RandomKeys; absent for no dropout
};

// Gives dense device memory, aligned to 16 bytes or more. It need not be cleared.
using Allocate = std::function<Tensor(DType, const Shape&)>;

// What the forward pass leaves for the backward pass, for up to `rows` rows. What the backward pass
// makes again comes from `temporary`, and need not last between the two.
struct Activations {
  Activations(const Config& config, int64_t rows, const Allocate& lasting,
              const Allocate& temporary);

  // `normed`, `linear` and `gated` are absent where ops/norm/normed_linear.h does not need them.
  Tensor input_statistics, normed, linear, uvqk, attended, output_statistics, gated;
  Tensor split_sums;   // only under tensor parallelism
  Tensor fp8_scratch;  // only with Config::fp8
};

// Gradients on their way through the layer, for up to `rows` rows.
struct Scratch {
  Scratch() = default;
  Scratch(const Config& config, int64_t rows, const Allocate& allocate);

  Tensor gated, attended, uvqk, normed;
  Tensor attention;  // left to the caller: U8 [attention::scratch_bytes()]
};

// What the forward and backward passes share.
struct Call {
  Config config;
  Weights weights;
  Batch batch;
  Tensor input;  // [rows, model]
  Activations activations;
  Tensor schedule;  // attention::plan() has filled it for attention_problem()
  // Only under tensor parallelism: sums a tensor over the ranks, in place.
  std::function<void(const Tensor&)> all_reduce;
};

struct Gradients {
  Tensor out;       // given: [rows, model]
  Tensor input;     // overwritten; it may be `out`
  Weights weights;  // added to; one for each weight that is present
};

attention::Problem attention_problem(const Call& call);

// `out` is [rows, model], and may be the input if no backward pass follows.
void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Tensor& out);
void backward(const Device& device, const ops::Gemm& gemm, const Call& call, const Scratch& scratch,
              const Gradients& gradients);

// The earlier tokens of a batch whose rows are only the last ones of each sequence.
struct Cache {
  attention::PagedCache paged;  // this layer's
  Tensor key_offsets;           // I32 [sequences + 1]: the tokens in the pages, and the targets
  Tensor key_times;             // I32, of all those, for a time bias
  // I32 [rows]: where each row joins the pages, as in pages.h. Absent if they have all been stored.
  Tensor slots;
  Tensor scratch;  // U8: see attention::Problem::scratch_limit
};

// For UvqkOrder::kByHead. No backward pass can follow.
attention::Problem attention_problem(const Call& call, const Cache& cache);
void forward(const Device& device, const ops::Gemm& gemm, const Call& call, const Cache& cache,
             const Tensor& out);

}  // namespace hastu::layer
