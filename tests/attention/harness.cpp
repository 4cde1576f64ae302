#include "attention/harness.h"

#include <gtest/gtest.h>
#include <malloc.h>

namespace hastu::test {
namespace {

constexpr int kGap = 8;  // unused rows or columns after each tensor

Shape key_shape_of(const Batch& batch) {
  const int64_t rows =
      batch.page_size > 0 ? batch.query_rows() : std::ssize(batch.k) / batch.key_width();
  return {rows, batch.key_heads, batch.head_dim};
}

DType type_on(const Device& device, const Batch& batch) {
  return device.is_cuda() && batch.fp16 ? DType::kF16 : device.activation_type();
}

// The kernels may assume nothing of what it holds.
GuardedBuffer workspace(Arena& arena, size_t bytes) {
  if (bytes == 0) return {};
  GuardedBuffer buffer(arena, DType::kU8, {static_cast<int64_t>(bytes)});
  buffer.upload();
  return buffer;
}

// By default malloc returns each large block to the system, and faulting the pages in again takes
// longer than the kernels do.
[[maybe_unused]] const bool kKeepsFreedMemory =
    mallopt(M_MMAP_MAX, 0) == 1 && mallopt(M_TRIM_THRESHOLD, 1 << 30) == 1;

}  // namespace

RowBuffer::RowBuffer(Arena& arena, DType dtype, const Shape& shape, Layout layout)
    : buffer_(arena, dtype,
              layout == Layout::kPacked ? Shape{4, shape[0] + kGap, shape[1], shape[2]}
                                        : Shape{shape[0], shape[1], 4, shape[2] + kGap}) {
  const Tensor& all = buffer_.tensor();
  for (int slot = 0; slot < 4; ++slot) {
    views_[slot] = layout == Layout::kPacked ? all.select(0, slot).rows(shape[0])
                                             : all.select(2, slot).slice(2, 0, shape[2]);
  }
}

void RowBuffer::load(const std::vector<float>& first, const std::vector<float>& second) {
  buffer_.set(input(0), first);
  buffer_.set(input(1), second);
  buffer_.upload();
}

PlacedBatch::PlacedBatch(const Device& device, const Batch& batch, Layout layout)
    : arena_(device),
      by_query_(arena_, type_on(device, batch), {batch.query_rows(), batch.heads, batch.head_dim},
                layout),
      by_key_(arena_, type_on(device, batch), key_shape_of(batch), layout) {
  const auto list = [&](DType dtype, const auto& values) {
    return values.empty() ? Tensor() : arena_.zeros(dtype, {std::ssize(values)});
  };
  problem = {.q = by_query_.input(0),
             .k = by_key_.input(0),
             .v = by_key_.input(1),
             .query_offsets = list(DType::kI32, batch.query_offsets),
             .key_offsets = list(DType::kI32, batch.key_offsets),
             .max_query_length = longest(batch.query_lengths),
             .max_key_length = longest(batch.key_lengths),
             .mask = {batch.window_left, batch.window_right, batch.target_group_size,
                      batch.global_keys, batch.global_queries, batch.query_step},
             .contexts = list(DType::kI32, batch.contexts),
             .targets = list(DType::kI32, batch.targets),
             .bias = {.position_table = list(DType::kF32, batch.position_table),
                      .time_table = list(DType::kF32, batch.time_table),
                      .query_times = list(DType::kI32, batch.query_times),
                      .key_times = list(DType::kI32, batch.key_times)},
             .alpha = batch.alpha,
             .divisor = batch.divisor};
  out = by_query_.output(0);
  gradients = {.dout = by_query_.input(1),
               .dq = by_query_.output(1),
               .dk = by_key_.output(0),
               .dv = by_key_.output(1),
               .position_table = list(DType::kF32, batch.position_table),
               .time_table = list(DType::kF32, batch.time_table)};
  if (batch.interval_bounds > 0) {
    problem.key_intervals =
        arena_.zeros(DType::kI32, {batch.interval_bounds, batch.interval_columns()});
  }
  if (batch.dense_bias.planes > 0) place_dense_bias(batch);
  if (batch.page_size > 0) place_cache(batch);
  schedule_ = workspace(arena_, attention::schedule_bytes(device, problem));
  schedule = schedule_.tensor();
  if (batch.page_size == 0)
    scratch_ = workspace(arena_, attention::scratch_bytes(device, problem, gradients));
  gradients.scratch = scratch_.tensor();
  load(batch);
}

void PlacedBatch::place_dense_bias(const Batch& batch) {
  const DenseBiasSpec& spec = batch.dense_bias;
  const int size = batch.bias_size;
  bias_ = {
      arena_, problem.q.dtype(), {batch.sequences(), spec.planes, size, size + spec.row_padding}};
  problem.dense_bias = bias_.tensor().slice(3, 0, size);
  if (spec.gradient && batch.page_size == 0)
    bias_gradient_ = {arena_, problem.q.dtype(), problem.dense_bias.shape()};
  gradients.dense_bias = bias_gradient_.tensor();
}

void PlacedBatch::place_cache(const Batch& batch) {
  const PagedKeys paged(batch);
  pages_ = {arena_,
            problem.q.dtype(),
            {paged.page_count, 2, batch.page_size, batch.key_heads, batch.head_dim}};
  problem.cache = {.pages = pages_.tensor(),
                   .page_offsets = arena_.zeros(DType::kI32, {std::ssize(paged.page_offsets)}),
                   .page_ids = arena_.zeros(DType::kI32, {std::ssize(paged.page_ids)})};
}

void PlacedBatch::load_cache(const Batch& batch) {
  const PagedKeys paged(batch);
  by_key_.load(paged.k, paged.v);
  pages_.set(problem.cache.pages, paged.pages);
  pages_.upload();
  upload(arena_.device(), paged.page_offsets, problem.cache.page_offsets);
  upload(arena_.device(), paged.page_ids, problem.cache.page_ids);
}

void PlacedBatch::load(const Batch& batch) {
  const Device& device = arena_.device();
  by_query_.load(batch.q, batch.dout);
  if (batch.page_size > 0) {
    load_cache(batch);
  } else {
    by_key_.load(batch.k, batch.v);
  }
  bias_.set(problem.dense_bias, batch.bias_planes);
  bias_.upload();
  bias_gradient_.upload();
  upload(device, batch.key_intervals, problem.key_intervals);
  upload(device, batch.query_offsets, problem.query_offsets);
  upload(device, batch.key_offsets, problem.key_offsets);
  upload(device, batch.contexts, problem.contexts);
  upload(device, batch.targets, problem.targets);
  upload(device, batch.position_table, problem.bias.position_table);
  upload(device, batch.time_table, problem.bias.time_table);
  upload(device, batch.query_times, problem.bias.query_times);
  upload(device, batch.key_times, problem.bias.key_times);
  device.zero(gradients.position_table);
  device.zero(gradients.time_table);
}

bool PlacedBatch::allow_scratch() {
  problem.scratch_limit = SIZE_MAX;
  const size_t bytes = problem.cache.present()
                           ? attention::forward_scratch_bytes(arena_.device(), problem)
                           : attention::scratch_bytes(arena_.device(), problem, gradients);
  if (bytes == gradients.scratch.bytes()) return false;
  scratch_ = workspace(arena_, bytes);
  gradients.scratch = scratch_.tensor();
  return true;
}

void PlacedBatch::plan(attention::Direction direction) const {
  attention::plan(arena_.device(), problem, direction, schedule);
}

void PlacedBatch::forward() const {
  attention::forward(arena_.device(), problem, schedule, out, gradients.scratch);
}

void PlacedBatch::backward() const {
  attention::backward(arena_.device(), problem, schedule, gradients);
}

Results PlacedBatch::results() const {
  schedule_.expect_guards_intact();
  scratch_.expect_guards_intact();
  bias_.read({});
  pages_.read({});
  if (problem.cache.present()) {
    by_key_.read({});
    return {.out = std::move(by_query_.read({out})[0])};
  }
  auto by_query = by_query_.read({out, gradients.dq});
  auto by_key = by_key_.read({gradients.dk, gradients.dv});
  return {std::move(by_query[0]),
          std::move(by_query[1]),
          std::move(by_key[0]),
          std::move(by_key[1]),
          download<float>(arena_.device(), gradients.position_table),
          download<float>(arena_.device(), gradients.time_table),
          std::move(bias_gradient_.read({gradients.dense_bias})[0])};
}

Results PlacedBatch::run() const {
  const bool paged = problem.cache.present();
  plan(paged ? attention::Direction::kForward : attention::Direction::kBoth);
  forward();
  if (!paged) backward();
  return results();
}

void expect_matches_oracle(const Device& device, const BatchSpec& spec, Layout layout) {
  Reference& reference = Reference::of(spec);
  PlacedBatch placed(device, reference.batch(), layout);
  reference.expect_matches(device, placed.run());
  if (placed.allow_scratch()) {
    SCOPED_TRACE("with dS stored, or a paged pass split");
    placed.load(reference.batch());
    reference.expect_matches(device, placed.run());
  }
}

}  // namespace hastu::test
