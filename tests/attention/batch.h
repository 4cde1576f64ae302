// Random attention problems in host memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hastu::test {

struct DenseBiasSpec {
  int planes = 0;        // for each sequence: as many as heads, 1 to share one, or 0 for no bias
  int extra_size = 0;    // N less the longest key length
  int row_padding = 0;   // elements between the rows in memory
  bool gradient = true;  // is wanted
  bool nan_where_unused = false;
};

struct BatchSpec {
  std::vector<int> key_lengths;
  std::vector<int> query_lengths;  // empty for as many as keys
  int heads = 2;
  int key_heads = 0;  // 0 for as many as heads
  int head_dim = 64;

  int window_left = -1;
  int window_right = 0;
  int global_keys = -1;
  int global_queries = -1;
  int query_step = 1;
  std::vector<int> contexts, targets;
  int target_group_size = 1;
  int interval_bounds = 0;     // n, or 0 for no key intervals
  bool unruly_bounds = false;  // they come in any order, and some lie outside the sequence
  int interval_width = 0;      // if set, the intervals are this wide and evenly spread

  int position_reach = 0;  // 0 for no position bias
  int time_buckets = 0;    // 0 for no time bias
  DenseBiasSpec dense_bias;

  int page_size = 0;  // 0 for no cache

  float alpha = 0;  // 0 for 1 / sqrt(head_dim)
  float divisor = 50;
  int spare_rows = 0;  // past the last offset; they hold NaN
  bool fp16 = false;   // on a GPU, in place of bf16
};

// Names every field, so it also serves as a key and as the seed.
std::string describe(const BatchSpec& spec);

// Activations are dense [rows, heads, head_dim], with values that bf16 and fp16 hold exactly.
struct Batch : BatchSpec {
  explicit Batch(const BatchSpec& spec);

  int sequences() const { return static_cast<int>(key_lengths.size()); }
  int row_width() const { return heads * head_dim; }
  int key_width() const { return key_heads * head_dim; }
  int key_head(int head) const { return head / (heads / key_heads); }
  int position_of(int sequence, int query) const {
    return key_lengths[sequence] - query_step * (query_lengths[sequence] - query);
  }
  int query_rows() const { return query_offsets.back() + spare_rows; }
  int interval_columns() const { return query_rows() + 3; }
  size_t bias_index(int sequence, int head, int position, int key) const {
    const size_t plane = size_t{1} * sequence * dense_bias.planes + head % dense_bias.planes;
    return (plane * bias_size + position) * bias_size + key;
  }

  std::vector<int32_t> query_offsets, key_offsets;
  std::vector<float> q, k, v, dout;
  std::vector<float> position_table, time_table;
  std::vector<int32_t> query_times, key_times;
  std::vector<int32_t> key_intervals;  // [interval_bounds, interval_columns()]
  int bias_size = 0;                   // N
  std::vector<float> bias_planes;      // [sequences, planes, N, N]
};

// A batch's keys and values as a cache holds them. The pages are shuffled, some are spare, and
// whatever must not be read is NaN.
struct PagedKeys {
  explicit PagedKeys(const Batch& batch);

  int page_count = 0;
  std::vector<float> pages;
  std::vector<int32_t> page_offsets{0}, page_ids;
  std::vector<float> k, v;  // with q's rows
};

struct Results {
  std::vector<float> out, dq, dk, dv;
  std::vector<float> dposition, dtime, dbias;

  bool operator==(const Results&) const = default;
};

int longest(const std::vector<int>& lengths);  // 0 if there are none

// `count` lengths, uniform in [shortest, limit] and always the same.
std::vector<int> random_lengths(int count, int shortest, int limit);

// For each of `limits`, a number from 0 up to it.
std::vector<int> random_up_to(const std::vector<int>& limits, uint64_t seed);

}  // namespace hastu::test
