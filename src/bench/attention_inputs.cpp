#include "bench/attention_inputs.h"

#include <algorithm>
#include <cmath>

#include "core/random.h"

namespace hastu::bench {
namespace {

constexpr int kBenchTimeBuckets = 129;  // the paper's

template <class T>
Tensor place_list(Arena& arena, const std::vector<T>& values) {
  const Tensor list =
      arena.zeros(std::is_integral_v<T> ? DType::kI32 : DType::kF32, {std::ssize(values)});
  upload(arena.device(), values, list);
  return list;
}

// As in real logs, most events are seconds apart, and a few are days.
std::vector<int32_t> event_times(const std::vector<int>& lengths) {
  std::vector<int32_t> times;
  for (const int length : lengths) {
    uint32_t time = 0;
    for (int event = 0; event < length; ++event) {
      time += static_cast<uint32_t>(std::exp2(18 * std::pow(RandomKey(length).uniform(event), 3)));
      times.push_back(static_cast<int32_t>(time));
    }
  }
  return times;
}

attention::RelativeBias place_tables(Arena& arena, const std::vector<int>& lengths, int longest) {
  const auto table = [&](int size) {
    std::vector<float> entries(size);
    for (int index = 0; index < size; ++index)
      entries[index] = 4 * RandomKey(size).uniform(index) - 2;
    return place_list(arena, entries);
  };
  const Tensor times = place_list(arena, event_times(lengths));
  return {table(2 * longest - 1), table(kBenchTimeBuckets), times, times};
}

// [3, rows]: each query sees a prefix of the keys, and one more interval.
Tensor place_intervals(Arena& arena, const AttentionShape& shape, const std::vector<int>& lengths) {
  const int64_t rows = offsets_of(lengths).back();
  std::vector<int32_t> bounds(3 * rows);
  int64_t row = 0;
  for (const int length : lengths) {
    const attention::SequenceMask mask(shape.mask, length, length, shape.contexts, shape.targets);
    for (int query = 0; query < length; ++query, ++row) {
      const attention::Intervals keys = mask.keys_of(query);
      bounds[row] = keys.first.end;
      bounds[rows + row] = keys.second.begin;
      bounds[2 * rows + row] = keys.second.end;
    }
  }
  return place_list(arena, bounds).reshape({3, rows});
}

}  // namespace

std::vector<int32_t> offsets_of(const std::vector<int>& lengths) {
  std::vector<int32_t> offsets{0};
  for (const int length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

attention::Problem place_sequences(Arena& arena, const AttentionShape& shape,
                                   const std::vector<int>& lengths) {
  const Tensor offsets = place_list(arena, offsets_of(lengths));
  const int longest = std::ranges::max(shape.lengths);
  attention::Problem problem{.query_offsets = offsets,
                             .key_offsets = offsets,
                             .max_query_length = longest,
                             .max_key_length = longest,
                             .alpha = 1 / std::sqrt(static_cast<float>(shape.head_dim)),
                             .divisor = static_cast<float>(longest)};
  if (shape.bias == BiasKind::kTables) problem.bias = place_tables(arena, lengths, longest);
  if (shape.as_intervals) {
    problem.mask.window_right = -1;
    problem.key_intervals = place_intervals(arena, shape, lengths);
    return problem;
  }
  const auto counts = [&](int count) {
    return count == 0 ? Tensor() : place_list(arena, std::vector(lengths.size(), count));
  };
  problem.mask = shape.mask;
  problem.contexts = counts(shape.contexts);
  problem.targets = counts(shape.targets);
  return problem;
}

}  // namespace hastu::bench
