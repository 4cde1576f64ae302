// Attention on a GPU is a few passes of one shape. A block keeps a tile of rows on chip, streams
// past it the tiles of columns that the mask allows, and sums products into its outputs:
//
//   pass        rows     resident  streamed  first products   then
//   forward     queries  Q         K, V      S  = Q K'        O  += silu(S) V
//   dQ          queries  Q, dO     K, V      S, dP = dO V'    dQ += dS K
//   dK and dV   keys     K, V      Q, dO     S', dP'          dK += dS' Q,  dV += silu(S') dO
//
// where dS = dP * silu'(S). Each output row has one owner, so nothing is zeroed, added atomically
// or converted afterwards, and the same inputs give the same bits. Past head dimension 128, dK and
// dV do not fit in registers together, and get a pass each, or on sm90 a warpgroup each.
//
// For wide heads, given the memory, passes hand their scores on through a GradientStore, and make
// five products in all. On sm90 the dK and dV pass stores dS', and the last of these follows. On
// sm80 all three run, and the first two have the shape of the forward pass:
//
//   storing dV  keys     K         Q, dO     S'               dV += silu(S') dO,  stores silu'(S')
//   stored dK   keys     V         dO, Q     dP'              dK += dS' Q,        stores dS'
//   stored dQ   queries            K, dS                      dQ += dS K
#pragma once

#include <cstdint>

#include "attention/mask.h"
#include "core/device.h"

namespace hastu::attention::gpu {

enum class Pass {
  kForward,
  kQueryGradient,
  kKeyValueGradient,
  kKeyGradient,
  kValueGradient,
  kStoringValueGradient,
  kStoredKeyGradient,
  kStoringKeyValueGradient,
  kStoredQueryGradient
};
inline constexpr int kPasses = 9;

HASTU_HOST_DEVICE constexpr bool uses_store(Pass pass) {
  return pass >= Pass::kStoringValueGradient;
}
HASTU_HOST_DEVICE constexpr bool has_forward_shape(Pass pass) {
  return pass == Pass::kForward || pass == Pass::kValueGradient ||
         pass == Pass::kStoringValueGradient || pass == Pass::kStoredKeyGradient;
}
HASTU_HOST_DEVICE constexpr bool has_two_outputs(Pass pass) {
  return pass == Pass::kKeyValueGradient || pass == Pass::kStoringKeyValueGradient;
}
HASTU_HOST_DEVICE constexpr bool rows_are_queries(Pass pass) {
  return pass == Pass::kForward || pass == Pass::kQueryGradient ||
         pass == Pass::kStoredQueryGradient;
}
// Whether it sums dS times its first streamed tensor, into its first output.
HASTU_HOST_DEVICE constexpr bool sums_gradients(Pass pass) {
  return !has_forward_shape(pass);
}
// Whether it sums its activated scores times its second streamed tensor, into its last output.
HASTU_HOST_DEVICE constexpr bool sums_activations(Pass pass) {
  return has_forward_shape(pass) || has_two_outputs(pass);
}
HASTU_HOST_DEVICE constexpr int resident_count(Pass pass) {
  return sums_gradients(pass) && pass != Pass::kStoredQueryGradient ? 2 : 1;
}
HASTU_HOST_DEVICE constexpr int output_count(Pass pass) {
  return has_two_outputs(pass) ? 2 : 1;
}

enum class Flavor {
  kLong,    // large tiles, for arithmetic
  kShort,   // small tiles and many blocks, for latency
  kBiased,  // takes the biases and the key intervals
  kPaged,
  kFp8,  // e4m3 inputs; see sm90/fp8_weights.cuh
};
inline constexpr int kFlavors = 5;

// Names a kernel, but for its generation and number type.
struct Variant {
  Pass pass;
  int head_dim;  // 32, 64, 128 or 256; others run in the next one up, padded with zeros
  Flavor flavor;

  // For narrower heads, moving the scores takes as long as the products that it saves.
  constexpr bool can_store_gradients(Kernel generation) const {
    return flavor == Flavor::kLong && head_dim >= (generation == Kernel::kSm90 ? 256 : 128);
  }
  // Whether the dQ pass and the dK and dV pass are one kernel: see sm90/passes.cuh.
  constexpr bool joins_gradients(Kernel generation) const {
    return generation == Kernel::kSm90 && head_dim <= 128 &&
           (flavor == Flavor::kLong || flavor == Flavor::kShort) &&
           (pass == Pass::kQueryGradient || pass == Pass::kKeyValueGradient);
  }
  // Whether dK and dV, where they are one pass, have a warpgroup each: see sm90/pair.cuh.
  constexpr bool pairs_warpgroups(Kernel generation) const {
    return generation == Kernel::kSm90 && head_dim == 256 && flavor == Flavor::kLong;
  }
  // See sm90/unlisted_tiles.cuh. The backward pass has longer jobs, and gains more from a list.
  constexpr bool can_go_unlisted(Kernel generation) const {
    return generation == Kernel::kSm90 && flavor == Flavor::kShort && pass == Pass::kForward;
  }
  // See sm90/undo_silu.cuh. Narrower heads have no registers to spare for it.
  constexpr bool can_fuse_silu_backward(Kernel generation) const {
    return generation == Kernel::kSm90 && flavor == Flavor::kLong && head_dim >= 128 &&
           pass != Pass::kForward;
  }
  constexpr bool exists(Kernel generation) const {
    if (joins_gradients(generation) && pass == Pass::kKeyValueGradient) return false;
    if (uses_store(pass)) {
      return can_store_gradients(generation) &&
             (rows_are_queries(pass) || has_two_outputs(pass) == (generation == Kernel::kSm90));
    }
    if (flavor == Flavor::kFp8) {
      return generation == Kernel::kSm90 && pass == Pass::kForward && head_dim >= 64;
    }
    if (flavor == Flavor::kPaged) return pass == Pass::kForward;
    if (flavor == Flavor::kShort && head_dim > 64) return false;
    return rows_are_queries(pass) ||
           has_two_outputs(pass) == (head_dim <= 128 || pairs_warpgroups(generation));
  }
};

// Where one sequence lies in a packed tensor.
struct Span {
  int begin = 0;
  int length = 0;
};

// A block's unit of work, for each head: some rows of one sequence.
struct alignas(16) WorkTile {
  Span queries, keys;
  int contexts = 0;
  int targets = 0;
  Interval rows;
  int sequence = 0;
  Span pages;          // of a paged sequence, in the list of page IDs
  int target_gap = 0;  // see SequenceMask
  Pass pass = Pass::kForward;

  HASTU_HOST_DEVICE Span row_span(Pass pass) const {
    return rows_are_queries(pass) ? queries : keys;
  }
  HASTU_HOST_DEVICE Span column_span(Pass pass) const {
    return rows_are_queries(pass) ? keys : queries;
  }
  HASTU_HOST_DEVICE SequenceMask mask(MaskRule rule) const {
    return {rule, queries.length, keys.length, contexts, targets, target_gap};
  }
  HASTU_HOST_DEVICE Intervals columns_of(Pass pass, MaskRule rule, int row) const {
    return rows_are_queries(pass) ? mask(rule).keys_of(row) : mask(rule).queries_of(row);
  }
  // Whether these rows meet the columns from `column` on under nothing but the causal rule, as most
  // do. Then causal_columns_of() says the same as columns_of(), in a fifth of the instructions.
  HASTU_HOST_DEVICE bool only_causal(Pass pass, MaskRule rule, Interval block, int column) const {
    const int shift = keys.length - queries.length;
    const int first_position = (rows_are_queries(pass) ? block.begin : column) + shift;
    const int row_end = block.end + (rows_are_queries(pass) ? shift : 0);
    return rule.window_left < 0 && rule.window_right == 0 && first_position >= contexts &&
           (targets == 0 || row_end <= keys.length - targets);
  }
  HASTU_HOST_DEVICE Interval causal_columns_of(Pass pass, int row) const {
    const int shift = keys.length - queries.length;
    if (rows_are_queries(pass)) return {0, row < queries.length ? row + shift + 1 : 0};
    return {row - shift, queries.length};
  }
  HASTU_HOST_DEVICE Reach reach(Pass pass, MaskRule rule, Interval block) const {
    block = block.clipped_to(rows);
    return rows_are_queries(pass) ? mask(rule).reach_of_queries(block)
                                  : mask(rule).reach_of_keys(block);
  }
};

// One pass's list of tiles in device memory. Job n is head n % heads of tile n / heads.
struct TileList {
  uint32_t* count;
  uint32_t* claimed;  // jobs taken by persistent blocks; it wraps to 0 as a launch ends
  WorkTile* tiles;
  int capacity;
};

}  // namespace hastu::attention::gpu
