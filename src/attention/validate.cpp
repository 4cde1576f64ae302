#include "attention/validate.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "attention/require.h"

namespace hastu::attention {
namespace {

constexpr int kGpuMaxHeadDim = 256;
constexpr int kGpuHeadDimMultiple = 8;
constexpr int kGpuVectorBytes = 16;  // what a GPU moves at once
constexpr int kWorkspaceAlignment = 256;
constexpr int kPageSizeMultiple = 32;

constexpr Argument kCache = "cache";
constexpr Argument kPages = "cache.pages";
constexpr Argument kContexts = "contexts";
constexpr Argument kDenseBias = "dense_bias";
constexpr Argument kKeyIntervals = "key_intervals";
constexpr Argument kWindow = "window";

bool is_16_bit(DType dtype) {
  return dtype == DType::kBF16 || dtype == DType::kF16;
}

bool aligned(const Tensor& tensor, size_t bytes) {
  return reinterpret_cast<uintptr_t>(tensor.data()) % bytes == 0;
}

void check_type(Argument name, const Tensor& tensor, DType dtype, int rank) {
  require(tensor.present(), "{} is missing", name);
  require(tensor.dtype() == dtype, "{} must be {}, got {}", name, dtype, tensor.dtype());
  require(tensor.rank() == rank, "{} must have rank {}, got shape {}", name, rank, ShapeOf{tensor});
}

void check_list(Argument name, const Tensor& list, DType dtype) {
  check_type(name, list, dtype, 1);
  require(list.dense(), "{} must be contiguous, got stride {}", name, list.stride(0));
}

void check_list(Argument name, const Tensor& list, DType dtype, int64_t size) {
  check_list(name, list, dtype);
  require(list.size(0) == size, "{} must have {} entries, got {}", name, size, list.size(0));
}

void check_last_dimension(Argument name, const Tensor& tensor) {
  const int64_t stride = tensor.stride(tensor.rank() - 1);
  require(stride == 1, "the last dimension of {} must be contiguous, got stride {}", name, stride);
}

void check_alignment(const Device& device, Argument name, const Tensor& tensor) {
  require(!device.is_cuda() || aligned(tensor, kGpuVectorBytes),
          "on a GPU {} must be aligned to 16 bytes, got address {}", name,
          static_cast<const void*>(tensor.data()));
}

// A [rows, heads, head_dim] activation.
void check_rows(const Device& device, Argument name, const Tensor& rows, DType dtype) {
  check_type(name, rows, dtype, 3);
  require(rows.size(0) <= INT32_MAX, "{} has {} rows, more than 32-bit offsets can count", name,
          rows.size(0));
  check_last_dimension(name, rows);
  if (!device.is_cuda()) return;
  const auto multiple = static_cast<int>(kGpuVectorBytes / size_of(dtype));
  require(rows.stride(0) % multiple == 0 && rows.stride(1) % multiple == 0,
          "on a GPU the strides of {} must be multiples of {}, got {} a row and {} a head", name,
          multiple, rows.stride(0), rows.stride(1));
  require(std::max(rows.stride(0), rows.stride(1)) <= INT32_MAX,
          "on a GPU the strides of {} must fit 32 bits, got {} a row and {} a head", name,
          rows.stride(0), rows.stride(1));
  check_alignment(device, name, rows);
}

void check_rows(const Device& device, Argument name, const Tensor& rows, DType dtype,
                const Shape& shape) {
  check_rows(device, name, rows, dtype);
  require(rows.shape() == shape, "{} must have shape {}, got {}", name, shape, ShapeOf{rows});
}

void check_preactivation(const Device& device, const Problem& problem, Argument name,
                         const Preactivation& before, const Tensor& after) {
  if (!before.values.present()) return;
  require(can_fuse_silu_backward(device, problem), "these kernels cannot take {}", name);
  check_rows(device, name, before.values, after.dtype(), after.shape());
  const Tensor& sums = before.bias_gradient;
  if (!sums.present()) return;
  const int64_t strides[] = {0, sums.stride(0), sums.stride(1)};
  check_rows(device, "a bias's gradient",
             Tensor(sums.data(), sums.dtype(), {1, sums.size(0), sums.size(1)}, strides),
             DType::kF32, {1, after.size(1), after.size(2)});
}

void check_mask(const Problem& problem) {
  const MaskRule& rule = problem.mask;
  require(!rule.semi_local() || rule.window_right == 0,
          "global keys and global queries need a {} (left, 0), got ({}, {})", kWindow,
          rule.window_left, rule.window_right);
  require(rule.causal() || rule.semi_local() ||
              !(problem.contexts.present() || problem.targets.present()),
          "{} and {} need the causal {} (-1, 0), got ({}, {})", kContexts, Argument("targets"),
          kWindow, rule.window_left, rule.window_right);
  require(rule.target_group_size >= 1, "target_group_size must be at least 1, got {}",
          rule.target_group_size);
  require(rule.query_step == 1 || rule.query_step == 2, "query_step must be 1 or 2, got {}",
          rule.query_step);
  require(rule.query_step == 1 || !(problem.contexts.present() || problem.targets.present() ||
                                    problem.bias.present() || problem.dense_bias.present() ||
                                    problem.key_intervals.present() || problem.cache.present()),
          "a query_step of 2 goes with no contexts, targets, bias, key intervals or cache");
}

void check_key_intervals(const Problem& problem) {
  const Tensor& bounds = problem.key_intervals;
  if (!bounds.present()) return;
  check_type(kKeyIntervals, bounds, DType::kI32, 2);
  check_last_dimension(kKeyIntervals, bounds);
  require(bounds.size(0) % 2 == 1 && bounds.size(1) >= problem.q.size(0),
          "{} must have shape [an odd number, {} or more], got {}", kKeyIntervals,
          problem.q.size(0), ShapeOf{bounds});
  require(problem.mask.window_left < 0 && problem.mask.window_right < 0,
          "{} needs the {} (-1, -1), got ({}, {})", kKeyIntervals, kWindow,
          problem.mask.window_left, problem.mask.window_right);
}

void check_dense_bias(const Problem& problem) {
  const Tensor& bias = problem.dense_bias;
  if (!bias.present()) return;
  check_type(kDenseBias, bias, problem.q.dtype(), 4);
  check_last_dimension(kDenseBias, bias);
  const int64_t sequences = problem.query_offsets.size(0) - 1;
  const int64_t heads = problem.q.size(1);
  require(bias.size(0) == sequences && (bias.size(1) == heads || bias.size(1) == 1) &&
              bias.size(2) == bias.size(3) && bias.size(2) >= problem.max_key_length,
          "{} must have shape [{}, {} or 1, N, N] with N at least {}, got {}", kDenseBias,
          sequences, heads, problem.max_key_length, ShapeOf{bias});
}

void check_cache(const Device& device, const Problem& problem) {
  const Tensor& pages = problem.cache.pages;
  if (!pages.present()) {
    return require(!problem.cache.page_offsets.present() && !problem.cache.page_ids.present(),
                   "page_offsets or page_ids is given, but {} is missing", kPages);
  }
  check_type(kPages, pages, problem.q.dtype(), 5);
  require(pages.dense(), "{} must be contiguous", kPages);
  check_alignment(device, kPages, pages);
  const Shape shape{pages.size(0), 2, pages.size(2), problem.k.size(1), problem.q.size(2)};
  require(pages.shape() == shape, "{} must have shape {}, got {}", kPages, shape, ShapeOf{pages});
  require(pages.size(2) > 0 && pages.size(2) % kPageSizeMultiple == 0,
          "the page size of {} must be a positive multiple of {}, got {}", kCache,
          kPageSizeMultiple, pages.size(2));
  require(!problem.key_intervals.present(), "{} cannot be combined with {}", kCache, kKeyIntervals);
}

void check_bias(const Problem& problem) {
  const RelativeBias& bias = problem.bias;
  if (bias.position_table.present()) {
    check_list("position_table", bias.position_table, DType::kF32);
    require(bias.position_table.size(0) % 2 == 1,
            "position_table must have an odd number of entries, got {}",
            bias.position_table.size(0));
  }
  if (bias.time_table.present()) {
    check_list("time_table", bias.time_table, DType::kF32);
    require(bias.time_table.size(0) > 0, "time_table is empty");
    check_list("query_times", bias.query_times, DType::kI32, problem.q.size(0));
    check_list("key_times", bias.key_times, DType::kI32, problem.key_rows());
  }
}

void check_scale(Argument name, const Tensor& scale, const Problem& problem) {
  if (!scale.present()) return;
  require(problem.is_fp8(), "{} is given, but q is {}, not {}", name, problem.q.dtype(),
          DType::kE4M3);
  check_type(name, scale, DType::kF32, 2);
  const int64_t sequences = problem.query_offsets.size(0) - 1;
  const int64_t heads = problem.q.size(1);
  require((scale.size(0) == sequences || scale.size(0) == 1) &&
              (scale.size(1) == heads || scale.size(1) == 1),
          "{} must have shape [{} or 1, {} or 1], got {}", name, sequences, heads, ShapeOf{scale});
}

void check_fp8(const Device& device, const Problem& problem) {
  check_scale("scales.q", problem.scales.q, problem);
  check_scale("scales.k", problem.scales.k, problem);
  check_scale("scales.v", problem.scales.v, problem);
  if (!problem.is_fp8()) return;
  const auto refuse = [](bool given, const auto& what) {
    require(!given, "{} cannot be combined with {}", DType::kE4M3, what);
  };
  refuse(problem.bias.present(), "a bias");
  refuse(problem.dense_bias.present(), kDenseBias);
  refuse(problem.key_intervals.present(), kKeyIntervals);
  refuse(problem.cache.present(), kCache);
  refuse(problem.heads_per_key_head() > 1, "fewer heads in k than in q");
  if (device.is_cuda() && device.kernel() == Kernel::kSm90) return;
  require(false, "q is {}, which needs the sm90 kernels, but the device is {}", DType::kE4M3,
          device.description());
}

void check_table_gradient(Argument name, const Tensor& gradient, const Tensor& table) {
  if (table.present()) return check_list(name, gradient, DType::kF32, table.size(0));
  require(!gradient.present(), "{} is given, but the problem has no such table", name);
}

}  // namespace

void check_head_dim(const Device& device, int64_t head_dim) {
  constexpr Argument kName = "head_dim";
  require(head_dim >= 1, "{} must be at least 1, got {}", kName, head_dim);
  require(!device.is_cuda() || (head_dim % kGpuHeadDimMultiple == 0 && head_dim <= kGpuMaxHeadDim),
          "the GPU kernels need {} to be a multiple of {} and at most {}, got {}", kName,
          kGpuHeadDimMultiple, kGpuMaxHeadDim, head_dim);
}

void check_lists(const Problem& problem) {
  check_list("query_offsets", problem.query_offsets, DType::kI32);
  const int64_t sequences = problem.query_offsets.size(0) - 1;
  require(sequences >= 0, "{} is empty; it needs one entry more than there are sequences",
          Argument("query_offsets"));
  check_list("key_offsets", problem.key_offsets, DType::kI32, sequences + 1);
  const auto check_counts = [&](Argument name, const Tensor& counts) {
    if (counts.present()) check_list(name, counts, DType::kI32, sequences);
  };
  check_counts("used_queries", problem.used_queries);
  check_counts("used_keys", problem.used_keys);
  check_counts(kContexts, problem.contexts);
  check_counts("targets", problem.targets);
  const PagedCache& cache = problem.cache;
  if (!cache.present()) return;
  check_type(kPages, cache.pages, cache.pages.dtype(), 5);
  check_list("page_offsets", cache.page_offsets, DType::kI32, sequences + 1);
  check_list("page_ids", cache.page_ids, DType::kI32);
}

void check_problem(const Device& device, const Problem& problem) {
  const DType dtype = problem.q.dtype();
  require(problem.q.present(), "q is missing");
  if (device.is_cuda()) {
    require(problem.is_fp8() || is_16_bit(dtype), "q must be {} or {} on a GPU, got {}",
            DType::kBF16, DType::kF16, dtype);
  } else {
    require(problem.is_fp8() || dtype == DType::kF32, "q must be {} on the CPU, got {}",
            DType::kF32, dtype);
  }
  check_type("q", problem.q, dtype, 3);
  check_head_dim(device, problem.q.size(2));
  check_rows(device, "q", problem.q, dtype);
  require(problem.q.size(1) >= 1, "q must have at least one head, got shape {}",
          ShapeOf{problem.q});
  const int64_t key_rows = (problem.cache.present() ? problem.q : problem.k).size(0);
  check_type("k", problem.k, dtype, 3);
  const int64_t key_heads = problem.k.size(1);
  require(key_heads >= 1 && problem.q.size(1) % key_heads == 0,
          "the heads of k must divide the {} of q, got {}", problem.q.size(1), key_heads);
  const Shape key_shape{key_rows, key_heads, problem.q.size(2)};
  check_rows(device, "k", problem.k, dtype, key_shape);
  check_rows(device, "v", problem.v, dtype, key_shape);

  check_lists(problem);
  require(0 <= problem.max_query_length && problem.max_query_length <= problem.max_key_length,
          "{} must be between 0 and {} ({}), got {}", Argument("max_query_length"),
          Argument("max_key_length"), problem.max_key_length, problem.max_query_length);
  check_fp8(device, problem);
  check_mask(problem);
  check_key_intervals(problem);
  check_bias(problem);
  check_dense_bias(problem);
  check_cache(device, problem);
  require(std::isfinite(problem.alpha), "alpha must be finite, got {}", problem.alpha);
  require(std::isfinite(problem.divisor) && problem.divisor > 0,
          "divisor must be positive and finite, got {}", problem.divisor);
}

void check_output(const Device& device, const Problem& problem, const Tensor& out) {
  require(!problem.is_fp8() || is_16_bit(out.dtype()), "out must be {} or {} when q is {}, got {}",
          DType::kBF16, DType::kF16, DType::kE4M3, out.dtype());
  check_rows(device, "out", out, (problem.is_fp8() ? out : problem.q).dtype(), problem.q.shape());
}

void check_gradients(const Device& device, const Problem& problem, const Gradients& gradients) {
  require(!problem.cache.present(), "there is no backward pass with {}", kCache);
  require(!problem.is_fp8(), "there is no backward pass in {}", DType::kE4M3);
  check_rows(device, "dout", gradients.dout, problem.q.dtype(), problem.q.shape());
  check_rows(device, "dq", gradients.dq, problem.q.dtype(), problem.q.shape());
  check_rows(device, "dk", gradients.dk, problem.q.dtype(), problem.k.shape());
  check_rows(device, "dv", gradients.dv, problem.q.dtype(), problem.k.shape());
  check_table_gradient("the gradient of position_table", gradients.position_table,
                       problem.bias.position_table);
  check_table_gradient("the gradient of time_table", gradients.time_table, problem.bias.time_table);
  check_preactivation(device, problem, "before_q", gradients.before_q, problem.q);
  check_preactivation(device, problem, "before_k", gradients.before_k, problem.k);
  check_preactivation(device, problem, "before_v", gradients.before_v, problem.v);
}

void check_bias_gradient(const Problem& problem, const Gradients& gradients) {
  constexpr Argument kName = "the gradient of dense_bias";
  const Tensor& gradient = gradients.dense_bias;
  if (!gradient.present()) return;
  require(problem.dense_bias.present(), "{} is given, but the problem has no {}", kName,
          kDenseBias);
  check_type(kName, gradient, problem.q.dtype(), 4);
  require(gradient.shape() == problem.dense_bias.shape(), "{} must have shape {}, got {}", kName,
          ShapeOf{problem.dense_bias}, ShapeOf{gradient});
  require(gradient.dense(), "{} must be contiguous", kName);
}

void check_workspace(Argument name, const Tensor& workspace, size_t needed_bytes) {
  if (needed_bytes == 0) return;
  check_list(name, workspace, DType::kU8);
  require(workspace.bytes() >= needed_bytes, "{} must have {} bytes, got {}", name, needed_bytes,
          workspace.bytes());
  require(aligned(workspace, kWorkspaceAlignment), "{} must be aligned to {} bytes, got address {}",
          name, kWorkspaceAlignment, static_cast<const void*>(workspace.data()));
}

}  // namespace hastu::attention
