#include "bench/attention_timing.h"

#include <algorithm>
#include <cmath>

#include "attention/validate.h"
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
// are [4, rows, heads, head_dim].
struct Call {
  Call(Problem sequences, const Tensor& inputs, const Tensor& outputs)
      : problem(sequences),
        out(outputs.select(0, 0)),
        gradients{.dout = inputs.select(0, 3),
                  .dq = outputs.select(0, 1),
                  .dk = outputs.select(0, 2),
                  .dv = outputs.select(0, 3)} {
    problem.q = inputs.select(0, 0);
    problem.k = inputs.select(0, 1);
    problem.v = inputs.select(0, 2);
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

std::vector<int32_t> offsets_of(const std::vector<int>& lengths) {
  std::vector<int32_t> offsets{0};
  for (const int length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

// All of a problem but q, k and v, for some of the shape's sequences.
Problem place_sequences(Arena& arena, const AttentionShape& shape,
                        const std::vector<int>& lengths) {
  const auto place = [&](const std::vector<int32_t>& values) {
    const Tensor list = arena.zeros(DType::kI32, {std::ssize(values)});
    upload(arena.device(), values, list);
    return list;
  };
  const auto counts = [&](int count) {
    return count == 0 ? Tensor() : place(std::vector(lengths.size(), count));
  };
  const Tensor offsets = place(offsets_of(lengths));
  const int longest = std::ranges::max(shape.lengths);
  return {.query_offsets = offsets,
          .key_offsets = offsets,
          .max_query_length = longest,
          .max_key_length = longest,
          .contexts = counts(shape.contexts),
          .targets = counts(shape.targets),
          .alpha = 1 / std::sqrt(static_cast<float>(shape.head_dim)),
          .divisor = static_cast<float>(longest)};
}

void check_on_host(const AttentionShape& shape, const Tensor& inputs) {
  Arena host(Device::cpu());
  attention::check_sequences(
      Call(place_sequences(host, shape, shape.lengths), inputs, inputs).problem);
}

// Both are [rows, 1, head_dim].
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

// Takes the sequence of a random token, so that long ones are likelier, and a random head.
AttentionErrors check_sample(const Device& device, const AttentionShape& shape,
                             const Tensor& inputs, const Tensor& outputs) {
  const RandomKey key(shape.tokens());
  const std::vector<int32_t> offsets = offsets_of(shape.lengths);
  const auto end =
      std::ranges::upper_bound(offsets, static_cast<int>(key.below(0, offsets.back())));
  const int first = *(end - 1);
  const int length = *end - first;
  const int64_t head = key.below(1, shape.heads);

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
    return copy.slice(2, head, 1);
  };
  const Tensor found = fetch(outputs);
  const Tensor expected = host.zeros(DType::kF32, found.shape());
  Call(place_sequences(host, shape, {length}), fetch(inputs), expected)
      .run(host.device(), Direction::kBoth, {});
  const auto error = [&](int index) {
    return relative_error(found.select(0, index), expected.select(0, index));
  };
  if (inputs.dtype() == DType::kE4M3) return {.out = error(0)};
  return {error(0), error(1), error(2), error(3)};
}

}  // namespace

double AttentionErrors::largest() const {
  return std::isnan(out + dq + dk + dv) ? INFINITY : std::max({out, dq, dk, dv});
}

AttentionTiming time_attention(const Device& device, DType dtype, const AttentionShape& shape,
                               size_t scratch_limit) {
  try {
    attention::check_head_dim(device, shape.head_dim);
    if (dtype == DType::kE4M3 && shape.head_dim % 16 != 0) {
      throw InputError("dense e4m3 tensors need a head_dim that is a multiple of 16");
    }
  } catch (const InputError& error) {
    return {.name = shape.name, .unsupported = error.what()};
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
  std::vector<Call> calls;
  calls.reserve(sets);
  for (int64_t set = 0; set < sets; ++set) {
    calls.emplace_back(sequences, inputs.select(0, set), outputs.select(0, set));
  }
  const Tensor schedule = arena.zeros(
      DType::kU8, {static_cast<int64_t>(attention::schedule_bytes(device, calls[0].problem))});
  const size_t scratch_bytes = fp8 ? attention::forward_scratch_bytes(device, calls[0].problem)
                                   : attention::scratch_bytes(device, calls[0].problem, {});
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

  // Forward is two GEMMs and moves four tensors; backward is five, and moves seven.
  const auto pairs = static_cast<double>(shape.unmasked_pairs());
  const double product_flops = 2 * pairs * shape.head_dim;
  const double forward_bytes = (fp8 ? 5 : 4) * tensor_bytes;  // the output is always 16 bits
  return {.name = shape.name,
          .forward = {{2 * product_flops, forward_bytes, pairs}, time(Direction::kForward)},
          .backward = fp8 ? PassTiming{{NAN, NAN, NAN}, NAN}
                          : PassTiming{{5 * product_flops, 7 * tensor_bytes, pairs},
                                       time(Direction::kBackward)},
          .errors = check_sample(device, shape, inputs.select(0, 0), outputs.select(0, 0)),
          .scratch_bytes = fp8 ? 0 : scratch_bytes};
}

}  // namespace hastu::bench
