#include "attention/batch.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "attention/oracle.h"
#include "core/random.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

std::vector<int32_t> offsets_of(const std::vector<int>& lengths) {
  std::vector<int32_t> offsets{0};
  for (const int length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

// Drawn from a table, which is many times quicker than making each one.
std::vector<float> normal_values(size_t count, size_t nans_after, RandomKey key, float scale = 1) {
  static const std::vector<float> table = [] {
    std::vector<float> values = random_values(1 << 16, 0);
    std::ranges::replace_if(
        values, [](float value) { return std::abs(value) < 0x1p-14F; }, 0.0F);
    return values;
  }();
  std::vector<float> values(count + nans_after, NAN);
#pragma omp parallel for if (count > 1 << 18)
  for (size_t index = 0; index < count; ++index)
    values[index] = scale * table[key.bits(index) >> 48];
  return values;
}

// Odd sequences get intervals of any size. Even ones get narrow ones that follow the query, so that
// whole tiles go unseen. Some rows see nothing.
std::vector<int32_t> random_intervals(const Batch& batch, RandomKey key) {
  const int count = batch.interval_bounds;
  std::vector<int32_t> intervals(size_t{1} * count * batch.interval_columns(), INT32_MAX);
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    const int keys = batch.key_lengths[sequence];
    const int end = batch.query_offsets[sequence + 1];
    for (int row = batch.query_offsets[sequence]; row < end; ++row) {
      const RandomKey draw = key.child(row);
      const int position = keys - (end - row);
      std::vector<int> bounds(count);
      for (int index = 0; index < count; ++index) {
        const auto below = [&](int limit) { return static_cast<int>(draw.below(index, limit)); };
        const int narrow = below(24) + (index + 1) / 2 * position / std::max(count / 2, 1);
        bounds[index] = sequence % 2 == 1 ? below(keys + 1) : std::min(narrow, keys);
        if (batch.unruly_bounds) bounds[index] = below(2 * keys + 1) - keys / 2;
      }
      if (!batch.unruly_bounds) std::ranges::sort(bounds);
      if (draw.uniform(count) < 0.1F) std::ranges::fill(bounds, 0);
      for (int index = 0; batch.interval_width > 0 && index < count; ++index) {
        const int end = index == 0 ? 0 : (index + 1) / 2 * (position + 1) / (count / 2);
        bounds[index] = index == 0 ? batch.interval_width : end - index % 2 * batch.interval_width;
      }
      for (int index = 0; index < count; ++index) {
        intervals[index * batch.interval_columns() + row] = bounds[index];
      }
    }
  }
  return intervals;
}

void spoil_unused_bias(Batch& batch) {
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    const BatchMask mask(batch, sequence);
    for (int position = 0; position < batch.bias_size; ++position) {
      for (int key = 0; key < batch.bias_size; ++key) {
        if (mask.sees(position, key)) continue;
        for (int plane = 0; plane < batch.dense_bias.planes; ++plane) {
          batch.bias_planes[batch.bias_index(sequence, plane, position, key)] = NAN;
        }
      }
    }
  }
}

// Devices may round such a gap into either bucket.
bool near_bucket_edge(int64_t gap) {
  const double bucket = std::log(static_cast<double>(std::abs(gap))) / 0.301;
  return std::abs(gap) > 1 && std::abs(bucket - std::round(bucket)) < 1e-4;
}

// Steps of every size from a second to a week, with ties, a few steps back and, in some sequences,
// one leap that 31 bits cannot hold.
std::vector<int32_t> random_times(int count, RandomKey key) {
  std::vector<int32_t> times{-2'000'000'000};
  const size_t leap_at = key.child(0).below(0, 3 * count);
  for (uint64_t attempt = 1; std::ssize(times) < count; ++attempt) {
    const RandomKey draw = key.child(attempt);
    auto step = static_cast<int64_t>(std::exp2(19 * draw.uniform(0)));
    if (draw.uniform(1) < 0.3F) step = draw.uniform(2) < 0.2F ? -step : 0;
    const int64_t time = times.back() + step + (times.size() == leap_at ? 3'700'000'000 : 0);
    if (std::ranges::none_of(times,
                             [&](int32_t other) { return near_bucket_edge(time - other); })) {
      times.push_back(static_cast<int32_t>(time));
    }
  }
  return times;
}

}  // namespace

std::string describe(const BatchSpec& spec) {
  std::ostringstream text;
  const auto list = [&](const char* name, const std::vector<int>& values) {
    if (values.empty()) return;
    text << ", " << values.size() << ' ' << name << ' ' << ::testing::PrintToString(values);
  };
  text << spec.heads << " heads of " << spec.head_dim << ", window (" << spec.window_left << ", "
       << spec.window_right << "), groups of " << spec.target_group_size << ", reach "
       << spec.position_reach << ", " << spec.time_buckets << " time buckets, alpha " << spec.alpha
       << ", divisor " << spec.divisor << ", " << spec.spare_rows << " spare rows";
  if (spec.fp16) text << ", fp16";
  if (spec.key_heads > 0) text << ", " << spec.key_heads << " key heads";
  if (spec.global_keys >= 0) text << ", " << spec.global_keys << " global keys";
  if (spec.global_queries >= 0) text << ", " << spec.global_queries << " global queries";
  if (spec.query_step > 1) text << ", queries every " << spec.query_step;
  if (spec.interval_width > 0) text << ", intervals of " << spec.interval_width;
  if (spec.interval_bounds > 0) {
    text << ", " << spec.interval_bounds << (spec.unruly_bounds ? " unruly" : "")
         << " interval bounds";
  }
  if (const DenseBiasSpec& bias = spec.dense_bias; bias.planes > 0) {
    text << ", " << bias.planes << " bias planes larger by " << bias.extra_size << " and padded by "
         << bias.row_padding << (bias.gradient ? "" : " without a gradient")
         << (bias.nan_where_unused ? " with NaN" : "");
  }
  if (spec.page_size > 0) text << ", pages of " << spec.page_size;
  list("key lengths", spec.key_lengths);
  list("query lengths", spec.query_lengths);
  list("contexts", spec.contexts);
  list("targets", spec.targets);
  return text.str();
}

Batch::Batch(const BatchSpec& spec) : BatchSpec(spec) {
  if (query_lengths.empty()) query_lengths = key_lengths;
  if (key_heads == 0) key_heads = heads;
  if (alpha == 0) alpha = 1 / std::sqrt(static_cast<float>(head_dim));
  query_offsets = offsets_of(query_lengths);
  key_offsets = offsets_of(key_lengths);

  RandomKey key;
  for (const char letter : describe(spec)) key = key.child(letter);
  const auto rows = [&](size_t count, size_t width, int draw) {
    return normal_values(count * width, spare_rows * width, key.child(draw));
  };
  q = rows(query_offsets.back(), row_width(), 0);
  k = rows(key_offsets.back(), key_width(), 1);
  v = rows(key_offsets.back(), key_width(), 2);
  dout = rows(query_offsets.back(), row_width(), 3);
  if (interval_bounds > 0) key_intervals = random_intervals(*this, key.child(7));

  // As large as the scores, so that a wrong entry shows.
  const float deviation = std::sqrt(static_cast<float>(head_dim));
  if (dense_bias.planes > 0) {
    bias_size = longest(key_lengths) + dense_bias.extra_size;
    bias_planes = normal_values(bias_index(sequences(), 0, 0, 0), 0, key.child(6),
                                std::exp2(std::round(std::log2(deviation))));
    if (dense_bias.nan_where_unused) spoil_unused_bias(*this);
  }
  if (position_reach > 0) {
    position_table = random_values(2 * position_reach + 1, key.bits(4), deviation);
  }
  if (time_buckets == 0) return;
  time_table = random_values(time_buckets, key.bits(5), deviation);
  for (int sequence = 0; sequence < sequences(); ++sequence) {
    // As in the paper, a query has the time of the next event.
    const std::vector<int32_t> times =
        random_times(key_lengths[sequence] + 1, key.child(8).child(sequence));
    key_times.insert(key_times.end(), times.begin(), times.end() - 1);
    query_times.insert(query_times.end(), times.end() - query_lengths[sequence], times.end());
  }
  query_times.resize(query_times.size() + spare_rows, INT32_MAX);
  key_times.resize(key_times.size() + spare_rows, INT32_MIN);
}

PagedKeys::PagedKeys(const Batch& batch)
    : k(size_t{1} * batch.query_rows() * batch.key_width(), NAN), v(k) {
  constexpr int kSparePages = 3;
  const int size = batch.page_size;
  const int64_t width = batch.key_width();
  const auto cached = [&](int sequence) {
    return batch.key_lengths[sequence] - (batch.targets.empty() ? 0 : batch.targets[sequence]);
  };
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    page_offsets.push_back(page_offsets.back() + ceil_div(cached(sequence), size));
  }
  page_count = page_offsets.back() + kSparePages;
  page_ids.resize(page_count);
  std::iota(page_ids.begin(), page_ids.end(), 0);
  std::ranges::sort(page_ids, {}, [&](int id) { return RandomKey(page_count).bits(id); });
  page_ids.resize(page_offsets.back());

  pages.assign(width * page_count * 2 * size, NAN);
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    const int keys = batch.key_lengths[sequence];
    for (int key = 0; key < keys; ++key) {
      const int64_t from = (batch.key_offsets[sequence] + key) * width;
      if (key < cached(sequence)) {
        const int row = page_ids[page_offsets[sequence] + key / size] * 2 * size + key % size;
        std::copy_n(&batch.k[from], width, &pages[row * width]);
        std::copy_n(&batch.v[from], width, &pages[(row + size) * width]);
      } else {
        const int row = batch.query_offsets[sequence + 1] - (keys - key);
        std::copy_n(&batch.k[from], width, &k[row * width]);
        std::copy_n(&batch.v[from], width, &v[row * width]);
      }
    }
  }
}

int longest(const std::vector<int>& lengths) {
  return lengths.empty() ? 0 : std::ranges::max(lengths);
}

std::vector<int> random_lengths(int count, int shortest, int limit) {
  std::vector<int> lengths = random_up_to(std::vector<int>(count, limit - shortest), count);
  for (int& length : lengths) length += shortest;
  return lengths;
}

std::vector<int> random_up_to(const std::vector<int>& limits, uint64_t seed) {
  std::vector<int> values(limits.size());
  for (size_t index = 0; index < limits.size(); ++index) {
    values[index] = static_cast<int>(RandomKey(seed).below(index, limits[index] + 1));
  }
  return values;
}

}  // namespace hastu::test
