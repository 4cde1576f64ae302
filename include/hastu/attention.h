// HSTU attention over sequences that are packed end to end. Over the keys j that query i sees:
//
//   out[i] = sum of silu(alpha * (q[i] . k[j] + dense_bias[i, j])) * v[j] / divisor
//
// On a GPU no call allocates device memory or waits, so all can be captured in a CUDA graph. Calls
// with separate workspaces may run at once. Results have the same bits on every run.
//
// A wrong argument throws a std::invalid_argument that names it, and any other failure a
// std::runtime_error. A GPU does not report wrong offsets, counts or page IDs, which would mean
// waiting for it; it stays within the tensors.
#pragma once

#include <cstddef>

#include "hastu/view.h"

namespace hastu {

// All views are in the queue's memory, and their last dimension is contiguous. Lists are kInt32.
struct AttentionProblem {
  // [rows, heads, head_dim]; kFloat32 on the CPU, kBFloat16 or kFloat16 on a GPU. There head_dim is
  // a multiple of 8 up to 256, and every head of every row is aligned to 16 bytes. k and v may
  // have fewer heads than q: each then serves a run of q's heads.
  InputView q{}, k{}, v{};
  // [sequences + 1], from 0. Rows past the last offset get zeros. A sequence with fewer queries
  // than keys has its queries at the last positions.
  InputView query_offsets{}, key_offsets{};
  int max_query_length = 0;
  int max_key_length = 0;

  float alpha = 1;
  float divisor = 1;

  // The keys that a query sees before and after its own position; -1 is all. This is causal.
  int window_left = -1;
  int window_right = 0;

  // Everything below is optional.

  // [sequences], for a causal or semi-local mask. Contexts come first and see the whole history.
  // Targets come last, and see the history and the earlier targets of their own group.
  InputView contexts{}, targets{};
  int target_group_size = 1;

  // [n, query rows or more] with n odd, for the window (-1, -1). With f its column for a query,
  // that query sees the keys [0, f[0]), [f[1], f[2]), ...
  InputView key_intervals{};

  // [sequences, heads or 1, N, N] in q's type, with N at least max_key_length.
  InputView dense_bias{};

  // For the forward pass, without key_intervals. A sequence's keys and values are then
  // its cached tokens followed by its targets' rows of k and v, which are packed like q.
  struct Cache {
    InputView pages{};         // dense [pages, 2 (K, V), a multiple of 32, k's heads, head_dim]
    InputView page_offsets{};  // [sequences + 1], into page_ids
    InputView page_ids{};
  } cache{};

  // On Hopper the forward pass also takes kFloat8E4M3 q, k and v with equal heads and no
  // key_intervals, bias or cache, and gives either 16-bit type. These kFloat32 [sequences or 1,
  // heads or 1] multiply their numbers. Scale k to fill the type's range.
  struct Scales {
    InputView q{}, k{}, v{};
  } scales{};

  // The bytes by which a call may enlarge its workspace in order to be faster. From head dimension
  // 128 the backward pass may use about 2 * heads * key rows * max_query_length. A paged
  // forward pass with few queries uses up to 32 times its output.
  size_t scratch_limit = 0;

  // [sequences]. A sequence is then only this many of the rows that its offsets give it. The others
  // are never read, and get zeros.
  InputView used_queries{}, used_keys{};

  // Either, if it is not negative, makes the window (left, 0) semi-local. Every query also sees the
  // first `global_keys` keys and the contexts. The last `global_queries` queries of the history see
  // every earlier key.
  int global_keys = -1;
  int global_queries = -1;
};

struct AttentionGradients {
  InputView dout{};
  OutputView dq{}, dk{}, dv{};  // overwritten; strided as q may be
  OutputView dense_bias{};      // optional and dense; overwritten
};

// The sizes depend on types, shapes and numbers, never on what the views hold.
size_t attention_forward_workspace_bytes(const Queue& queue, const AttentionProblem& problem);
void attention_forward(const Queue& queue, const AttentionProblem& problem, const OutputView& out,
                       Workspace workspace);

// It needs nothing from the forward pass.
size_t attention_backward_workspace_bytes(const Queue& queue, const AttentionProblem& problem,
                                          const AttentionGradients& gradients);
void attention_backward(const Queue& queue, const AttentionProblem& problem,
                        const AttentionGradients& gradients, Workspace workspace);

}  // namespace hastu
