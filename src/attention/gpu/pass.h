// Attention on a GPU is a few passes of one shape. A block keeps a tile of rows resident on chip,
// and its main loop streams the tiles of columns that the mask allows. Each step of that loop has
// a QK GEMM, which makes the scores, an activation, and a PV GEMM into the output accumulators.
// The backward passes keep those names for the GEMMs in the same places (' is a transpose):
//
//   pass        rows     resident  streamed  QK GEMM          PV GEMM
//   forward     queries  Q         K, V      S = Q K'         O  += P V
//   dQ          queries  Q, dO     K, V      S, dP = dO V'    dQ += dS K
//   dK and dV   keys     K, V      Q, dO     S', dP'          dK += dS' Q,  dV += P' dO
//
// Here P = silu(S), and dS is dP times SiLU's derivative at S. Each output row belongs to one
// block, so nothing is zeroed, added atomically or converted afterwards, and results are
// deterministic. Past head dimension 128, dK and dV do not fit in registers together, and get a
// pass each, or on sm90 a warpgroup each.
//
// That makes seven GEMMs a tile. For wide heads, given the memory, the passes hand dS on through a
// DsWorkspace and make five. On sm90 the dK and dV pass stores dS', and "stored dQ" follows. On
// sm80 all three of these run, and the first two have the shape of the forward pass:
//
//   storing dV  keys     K         Q, dO     S'               dV += P' dO,  stores the derivative
//   stored dK   keys     V         dO, Q     dP'              dK += dS' Q,  stores dS'
//   stored dQ   queries            K, dS                      dQ += dS K
#pragma once

#include <cstdint>

#include "attention/mask.h"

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

HASTU_HOST_DEVICE constexpr bool uses_ds_workspace(Pass pass) {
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
// Whether it adds dS times its first streamed tensor to its first output.
HASTU_HOST_DEVICE constexpr bool accumulates_ds(Pass pass) {
  return !has_forward_shape(pass);
}
// Whether it adds P times its second streamed tensor to its last output.
HASTU_HOST_DEVICE constexpr bool accumulates_p(Pass pass) {
  return has_forward_shape(pass) || has_two_outputs(pass);
}
HASTU_HOST_DEVICE constexpr int resident_count(Pass pass) {
  return accumulates_ds(pass) && pass != Pass::kStoredQueryGradient ? 2 : 1;
}
HASTU_HOST_DEVICE constexpr int output_count(Pass pass) {
  return has_two_outputs(pass) ? 2 : 1;
}

// The passes that store dS rely on a reach that is exact, which that of key intervals is not.
HASTU_HOST_DEVICE constexpr bool takes_key_intervals(Pass pass) {
  return !uses_ds_workspace(pass);
}

// Work tiles start at multiples of this, so that they meet the diagonal at a corner.
inline constexpr int kRowAlignment = 64;

// A work tile's reach under key intervals: see key_intervals.h.
struct alignas(16) TileReach {
  static constexpr int kMostParts = 3;

  Reach whole;
  Reach parts[kMostParts];  // of each kRowAlignment rows
};

// Where one sequence lies in a packed tensor.
struct Span {
  int begin = 0;
  int length = 0;
};

// Some rows of one sequence. With a head, this is a block's unit of work.
struct alignas(16) WorkTile {
  Span queries, keys;
  int contexts = 0;
  int targets = 0;
  Interval rows;
  int sequence = 0;
  Span pages;          // of a paged sequence, in the list of page IDs
  int target_gap = 0;  // see SequenceMask
  Pass pass = Pass::kForward;
  const TileReach* listed_reach = nullptr;  // under key intervals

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
  // The fast path of masking: whether only the causal rule applies between these rows and the
  // columns from `column` on, as for most tiles. Then causal_columns_of() gives the same as
  // columns_of(), in a fifth of the instructions.
  HASTU_HOST_DEVICE bool only_causal(Pass pass, MaskRule rule, Interval block, int column) const {
    const int shift = keys.length - queries.length;
    const int first_position = (rows_are_queries(pass) ? block.begin : column) + shift;
    const int row_end = block.end + (rows_are_queries(pass) ? shift : 0);
    return rule.causal() && rule.query_step == 1 && first_position >= contexts &&
           (targets == 0 || row_end <= keys.length - targets);
  }
  HASTU_HOST_DEVICE Interval causal_columns_of(Pass pass, int row) const {
    const int shift = keys.length - queries.length;
    if (rows_are_queries(pass)) return {0, row < queries.length ? row + shift + 1 : 0};
    return {row - shift, queries.length};
  }
  // `block` is all of the rows, or lies within one multiple of kRowAlignment and the next.
  HASTU_HOST_DEVICE Reach reach(Pass pass, MaskRule rule, Interval block) const {
    block = block.clipped_to(rows);
    if (takes_key_intervals(pass) && listed_reach != nullptr && !block.empty()) {
      const int part = (block.begin - rows.begin) / kRowAlignment;
      return *(block.size() > kRowAlignment ? &listed_reach->whole : &listed_reach->parts[part]);
    }
    return rows_are_queries(pass) ? mask(rule).reach_of_queries(block)
                                  : mask(rule).reach_of_keys(block);
  }
};

// One pass's work list in device memory. Work index n is head n % heads of tile n / heads.
struct TileList {
  uint32_t* count;
  uint32_t* claimed;  // the persistent blocks' work counter; it wraps to 0 as a launch ends
  WorkTile* tiles;
  int capacity;
};

}  // namespace hastu::attention::gpu
