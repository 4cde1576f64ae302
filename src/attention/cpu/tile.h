// The pieces that the CPU kernels work in: one sequence, and a tile of its score matrix.
#pragma once

#include <array>

#include "attention/attention.h"

namespace hastu::attention::cpu {

// Few queries, so that little of a causal tile lies past the diagonal. Many keys, so that the
// GEMMs are long; a tile's scores still fit the first-level cache.
inline constexpr int kQueriesPerTile = 32;
inline constexpr int kKeysPerTile = 128;

struct Sequence {
  int64_t index;
  int first_query, queries;  // rows of q
  int first_key, keys;       // rows of k and v
  SequenceMask mask;
};

// Queries and keys are numbered within the sequence.
struct Tile {
  Interval queries, keys;
  bool partial;  // some pair in it is masked

  int rows() const { return queries.end - queries.begin; }
  int columns() const { return keys.end - keys.begin; }
  int pairs() const { return rows() * columns(); }
};

// One value a pair, as a dense [rows, columns] matrix.
template <class T>
using TileValues = std::array<T, size_t{kQueriesPerTile} * kKeysPerTile>;

}  // namespace hastu::attention::cpu
