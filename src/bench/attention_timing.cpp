#include "bench/attention_timing.h"

#include <algorithm>
#include <cmath>

#include "attention/validate.h"
#include "bench/attention_inputs.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/random.h"
#include "gpu/normal_fill.h"
#include "gpu/timing.h"

namespace hastu::bench {
namespace {

using attention::Direction;
using attention::Gradients;
using attention::Problem;

constexpr double kRotatedBytes = 256 << 20;  // far more than any cache holds
constexpr double kMaxSets = 1024;            // reached only by a shape of a few hundred tokens
constexpr float kFp8Deviation = 64;          // of the stored numbers, so that they use e4m3's range

// The tensors of one call. `inputs` is q, k, v and dout, and `outputs` is out, dq, dk and dv; both
// are [4, rows, heads, head_dim], of which keys and values may use only the first heads.
struct Call {
  Call(const AttentionShape& shape, Problem sequences, const Tensor& inputs, const Tensor& outputs,
       const Gradients& of_bias = {})
      : problem(sequences), out(outputs.select(0, 0)), gradients(of_bias) {
    const auto by_key = [&](const Tensor& four, int index) {
      return four.select(0, index).slice(1, 0, four.size(2) / shape.heads_per_key_head);
    };
    problem.q = inputs.select(0, 0);
    problem.k = by_key(inputs, 1);
    problem.v = by_key(inputs, 2);
    gradients.dout = inputs.select(0, 3);
    gradients.dq = outputs.select(0, 1);
    gradients.dk = by_key(outputs, 2);
    gradients.dv = by_key(outputs, 3);
  }

  void run(const Device& device, Direction direction, const Tensor& schedule) const {
    attention::plan(device, problem, direction, schedule);
    if (direction != Direction::kBackward)
      attention::forward(device, problem, schedule, out, gradients.scratch);
    if (direction != Direction::kForward) attention::backward(device, problem, schedule, gradients);
  }

  Problem problem;
  Tensor out;
  Gradients gradients;
};

bool has_dense_bias(const AttentionShape& shape) {
  return shape.bias == BiasKind::kDense || shape.bias == BiasKind::kDenseWithGradient;
}

Gradients place_bias_gradients(Arena& arena, const AttentionShape& shape, const Problem& problem) {
  const auto like = [&](const Tensor& bias) {
    return bias.present() ? arena.zeros(bias.dtype(), bias.shape()) : Tensor();
  };
  return {.position_table = like(problem.bias.position_table),
          .time_table = like(problem.bias.time_table),
          .dense_bias =
              shape.bias == BiasKind::kDenseWithGradient ? like(problem.dense_bias) : Tensor()};
}

void check_on_host(const AttentionShape& shape, const Tensor& inputs) {
  Arena host(Device::cpu());
  attention::check_sequences(
      Call(shape, place_sequences(host, shape, shape.lengths), inputs, inputs).problem);
}

// Of the first head. Both are [rows, heads, head_dim].
double relative_error(const Tensor& found, const Tensor& expected) {
  double error = 0;
  double norm = 0;
  for (int64_t row = 0; row < found.size(0); ++row) {
    for (int64_t column = 0; column < found.size(2); ++column) {
      const double value = expected.select(0, row).data<float>()[column];
      error += std::pow(found.select(0, row).data<float>()[column] - value, 2);
      norm += value * value;
    }
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

// Takes the sequence of a random token, so that long ones are likelier, and a random head, or the
// heads that share the first keys.
AttentionErrors check_sample(const Device& device, const AttentionShape& shape,
                             const Tensor& dense_bias, const Tensor& inputs,
                             const Tensor& outputs) {
  const RandomKey key(shape.tokens());
  const std::vector<int32_t> offsets = offsets_of(shape.lengths);
  const auto end =
      std::ranges::upper_bound(offsets, static_cast<int>(key.below(0, offsets.back())));
  const int first = *(end - 1);
  const int length = *end - first;
  const int heads = shape.heads_per_key_head;
  const int64_t head = heads > 1 ? 0 : key.below(1, shape.heads);

  Arena host(Device::cpu());
  const auto fetch = [&](const Tensor& four) {
    const Tensor copy = host.zeros(DType::kF32, {4, length, shape.heads, shape.head_dim});
    for (int index = 0; index < 4; ++index) {
      auto values = download_floats(device, four.select(0, index).slice(0, first, length));
      if (four.dtype() == DType::kE4M3) {
        for (float& value : values) value /= kFp8Deviation;
      }
      write_floats(values, copy.select(0, index));
    }
    return copy.slice(2, head, heads);
  };
  const Tensor found = fetch(outputs);
  const Tensor expected = host.zeros(DType::kF32, found.shape());
  Problem sequence = place_sequences(host, shape, {length});
  if (dense_bias.present()) {
    const Tensor planes = dense_bias.slice(0, end - 1 - offsets.begin(), 1).slice(1, head, heads);
    sequence.dense_bias = host.zeros(DType::kF32, planes.shape());
    write_floats(download_floats(device, planes), sequence.dense_bias);
  }
  Call(shape, sequence, fetch(inputs), expected, place_bias_gradients(host, shape, sequence))
      .run(host.device(), Direction::kBoth, {});
  const auto error = [&](int index) {
    return relative_error(found.select(0, index), expected.select(0, index));
  };
  if (inputs.dtype() == DType::kE4M3) return {.out = error(0)};
  return {error(0), error(1), error(2), error(3)};
}

// Empty if it can.
std::string why_it_cannot_run(const Device& device, DType dtype, const AttentionShape& shape) {
  if (!device.is_cuda() && dtype != DType::kF32) return "the CPU has only fp32";
  if (dtype == DType::kE4M3 && device.kernel() != Kernel::kSm90) return "e4m3 needs sm90";
  try {
    attention::check_head_dim(device, shape.head_dim);
  } catch (const InputError& error) {
    return error.what();
  }
  if (dtype != DType::kE4M3) return {};
  if (shape.head_dim % 16 != 0)
    return "dense e4m3 tensors need a head_dim that is a multiple of 16";
  if (shape.bias != BiasKind::kNone || shape.as_intervals || shape.heads_per_key_head > 1) {
    return "e4m3 needs equal heads, and no bias or key intervals";
  }
  return {};
}

}  // namespace

double AttentionErrors::largest() const {
  return std::isnan(out + dq + dk + dv) ? INFINITY : std::max({out, dq, dk, dv});
}

AttentionTiming time_attention(const Device& device, DType dtype, const AttentionShape& shape,
                               size_t scratch_limit) {
  if (std::string reason = why_it_cannot_run(device, dtype, shape); !reason.empty()) {
    return {.name = shape.name, .unsupported = std::move(reason)};
  }

  // Enough sets of tensors that q, k and v alone rotate through kRotatedBytes.
  const double tensor_bytes = static_cast<double>(shape.tokens()) * shape.heads * shape.head_dim *
                              static_cast<double>(size_of(dtype));
  const auto sets =
      static_cast<int64_t>(std::min(std::ceil(kRotatedBytes / (3 * tensor_bytes)), kMaxSets));
  Arena arena(device);
  const Tensor inputs = arena.zeros(dtype, {sets, 4, shape.tokens(), shape.heads, shape.head_dim});
  const bool fp8 = dtype == DType::kE4M3;
  const Tensor outputs = arena.zeros(fp8 ? DType::kBF16 : dtype, inputs.shape());
  fill_normal(device, inputs, fp8 ? kFp8Deviation : 1);
  device.fill_bytes(outputs.data(), 0xff, outputs.bytes());  // NaN, so that a missed row shows

  check_on_host(shape, inputs.select(0, 0));
  Problem sequences = place_sequences(arena, shape, shape.lengths);
  sequences.scratch_limit = scratch_limit;
  if (fp8) {
    const Tensor scale = arena.zeros(DType::kF32, {1, 1});
    upload(device, std::vector{1 / kFp8Deviation}, scale);
    sequences.scales = {scale, scale, scale};
  }
  if (has_dense_bias(shape)) {
    const int size = sequences.max_key_length;
    sequences.dense_bias = arena.zeros(dtype, {std::ssize(shape.lengths), shape.heads, size, size});
    fill_normal(device, sequences.dense_bias);
  }
  const Gradients of_bias = place_bias_gradients(arena, shape, sequences);
  std::vector<Call> calls;
  calls.reserve(sets);
  for (int64_t set = 0; set < sets; ++set) {
    calls.emplace_back(shape, sequences, inputs.select(0, set), outputs.select(0, set), of_bias);
  }
  const Tensor schedule = arena.zeros(
      DType::kU8, {static_cast<int64_t>(attention::schedule_bytes(device, calls[0].problem))});
  const size_t scratch_bytes = fp8 ? attention::forward_scratch_bytes(device, calls[0].problem)
                                   : attention::scratch_bytes(device, calls[0].problem, of_bias);
  const Tensor scratch = arena.zeros(DType::kU8, {static_cast<int64_t>(scratch_bytes)});
  for (Call& call : calls) call.gradients.scratch = scratch;
  const auto time = [&](Direction direction) {
    std::vector<std::function<void()>> graphs;
    graphs.reserve(calls.size());
    for (const Call& call : calls) {
      graphs.push_back(device.capture([&] { call.run(device, direction, schedule); }));
    }
    return median_seconds(device, graphs);
  };

  // Forward is two GEMMs and moves four tensors; backward is five, and moves seven. Both read a
  // dense bias where it is unmasked, and all of its gradient is written.
  const auto pairs = static_cast<double>(shape.unmasked_pairs());
  const double gemm_flops = 2 * pairs * shape.head_dim;
  const double key_bytes = tensor_bytes / shape.heads_per_key_head;
  const double bias_bytes = has_dense_bias(shape) ? pairs * static_cast<double>(size_of(dtype)) : 0;
  const double output_bytes = fp8 ? 2 * tensor_bytes : tensor_bytes;  // always of 16 bits
  const double forward_bytes = tensor_bytes + 2 * key_bytes + bias_bytes + output_bytes;
  const double backward_bytes = 3 * tensor_bytes + 4 * key_bytes + bias_bytes +
                                static_cast<double>(of_bias.dense_bias.bytes());
  return {.name = shape.name,
          .forward = {{2 * gemm_flops, forward_bytes, pairs}, time(Direction::kForward)},
          .backward =
              fp8 ? PassTiming{{NAN, NAN, NAN}, NAN}
                  : PassTiming{{5 * gemm_flops, backward_bytes, pairs}, time(Direction::kBackward)},
          .errors = check_sample(device, shape, sequences.dense_bias, inputs.select(0, 0),
                                 outputs.select(0, 0)),
          .scratch_bytes = fp8 ? 0 : scratch_bytes};
}

}  // namespace hastu::bench
