// Jagged HSTU attention, on any device:
//
//   out[i] = sum over the keys j that i sees of silu(alpha * (q[i] . k[j] + bias[i, j])) v[j] / N
//
// Sequences are packed end to end. One with fewer queries than keys has its queries at the end.
// All tensors are in the device's memory. No call allocates device memory or waits for the device.
#pragma once

#include <cstddef>

#include "attention/mask.h"
#include "core/device.h"
#include "core/tensor.h"

namespace hastu::attention {

// The paper's learned bias, shared by the heads. For a query at position p and a key at j it is
// position_table[reach + j - p] + time_table[time_bucket(query_times[p], key_times[j])].
// Either part may be absent. Distances past `reach` use the table's ends.
struct RelativeBias {
  Tensor position_table;  // F32 [2 * reach + 1]
  Tensor time_table;      // F32 [buckets]
  Tensor query_times;     // I32 [query rows]: seconds, from any origin that a sequence shares
  Tensor key_times;       // I32 [key rows]; with a cache too, key_offsets index it

  bool present() const { return position_table.present() || time_table.present(); }
};

// Keys and values kept in pages, for the forward pass. A sequence's keys are then its cached
// history, keys - targets tokens in the order of its pages, and after them its targets, which are
// the last rows of its queries' span in k and v.
struct PagedCache {
  Tensor pages;  // dense [pages, 2 (K, V), page size, k's heads, head_dim]; 32 divides the size
  Tensor page_offsets;  // I32 [sequences + 1], into page_ids
  Tensor page_ids;      // I32. A GPU reads a missing or invalid page as zeros

  bool present() const { return pages.present(); }
};

// What the numbers of an E4M3 q, k and v are multiplied by. Each is F32 [sequences or 1, heads or
// 1], with any strides, or absent for 1. Scale k so that it uses the type's range, up to 448: the
// activations' own scale is derived from that.
struct Fp8Scales {
  Tensor q, k, v;
};

struct Problem {
  // [rows, heads, head_dim]; F32 on the CPU, BF16 or F16 on a GPU. Any row and head strides; on a
  // GPU they and head_dim are multiples of 8, the data is aligned to 16 bytes, and head_dim is at
  // most 256. k and v may have fewer heads than q: each then serves a run of q's heads.
  // They may also be E4M3, with strides that are multiples of 16, for the forward pass on sm90 with
  // equal heads and no bias, key_intervals or cache. The output is then BF16 or F16.
  Tensor q, k, v;
  Fp8Scales scales;
  // I32 [sequences + 1], from 0. Rows past the last offset are never read, and get zeros.
  Tensor query_offsets, key_offsets;
  // I32 [sequences], or absent. A sequence is then only this many of the rows that its offsets
  // give it. The others are never read, and get zeros.
  Tensor used_queries, used_keys;
  int max_query_length = 0;
  int max_key_length = 0;

  MaskRule mask;
  Tensor contexts, targets;  // I32 [sequences], or absent: see mask.h
  // I32 [n, query rows or more] with n odd, or absent. With f its column for a query, that query
  // sees the keys [0, f[0]), [f[1], f[2]), [f[3], f[4]), ... It needs the window (-1, -1).
  Tensor key_intervals;

  RelativeBias bias;
  // [sequences, heads or 1, N, N] in q's type, N >= max_key_length, or absent. It is indexed by the
  // query's position and the key, and only its last dimension has to be dense.
  Tensor dense_bias;

  PagedCache cache;  // not together with key_intervals

  float alpha = 1;
  float divisor = 1;  // N

  // The bytes of scratch that the backward pass may ask for in order to be faster. Past head
  // dimension 128 (64 on sm80) and with no bias, it then stores the scores instead of recomputing
  // them, if 2 * heads * key rows * max_query_length bytes, and a little more, are within this.
  // A paged forward pass with too few queries to fill the GPU uses up to 32 copies of its output,
  // to split long histories over more SMs.
  size_t scratch_limit = 0;

  bool is_fp8() const { return q.dtype() == DType::kE4M3; }
  // How far key_offsets may go. Paged keys are not rows of k, and only their times bound them.
  int64_t key_rows() const {
    if (!cache.present()) return k.size(0);
    return bias.time_table.present() ? bias.key_times.size(0) : int64_t{1} << 30;
  }
  int heads_per_key_head() const { return static_cast<int>(q.size(1) / k.size(1)); }
};

// The limit that the benchmark sets, and the most that the trainer does.
inline constexpr size_t kUsualScratchLimit = size_t{8} << 30;

// For the fused SiLU backward: the x of q, k or v = silu(x). The backward pass then writes the
// gradient of x in place of dq, dk or dv.
struct Preactivation {
  Tensor values;         // shaped like theirs, and finite in every row
  Tensor bias_gradient;  // F32 [heads, head_dim], or absent. The sum over the rows is added to it.
};

struct Gradients {
  Tensor dout;        // given, shaped like q
  Tensor dq, dk, dv;  // overwritten
  // F32, shaped like the tables and present when they are. The gradient is added to them.
  Tensor position_table, time_table;
  // Dense and shaped like the problem's, or absent if it is not wanted. Overwritten; zero wherever
  // the bias is masked or unused.
  Tensor dense_bias;
  Tensor scratch;  // U8 [scratch_bytes()], aligned to 256; may be absent if that is 0
  Preactivation before_q, before_k, before_v;  // only where can_fuse_silu_backward()
};

// A GPU works through a list of tiles, longest first, which plan() builds on the device in
// `schedule`: U8 [schedule_bytes()], aligned to 256. A plan depends on the lengths, the mask
// with its contexts, targets and key intervals, the shapes, the scratch limit and whether there is
// a bias, so the layers of a model share one.
enum class Direction { kForward, kBackward, kBoth };
size_t schedule_bytes(const Device& device, const Problem& problem);
void plan(const Device& device, const Problem& problem, Direction direction,
          const Tensor& schedule);

// Scratch is for E4M3's transposed V and for split paged passes: U8 [forward_scratch_bytes()],
// aligned to 256.
size_t forward_scratch_bytes(const Device& device, const Problem& problem);
void forward(const Device& device, const Problem& problem, const Tensor& schedule,
             const Tensor& out, const Tensor& scratch = {});

// True on sm90 past head dimension 64, with equal heads and no bias, unless sequences are tiny.
bool can_fuse_silu_backward(const Device& device, const Problem& problem);
size_t scratch_bytes(const Device& device, const Problem& problem, const Gradients& gradients);
void backward(const Device& device, const Problem& problem, const Tensor& schedule,
              const Gradients& gradients);

}  // namespace hastu::attention
