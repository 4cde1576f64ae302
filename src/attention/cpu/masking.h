// Which tiles of a sequence are computed, and which of their pairs count.
#pragma once

#include <algorithm>

#include "attention/cpu/tile.h"

namespace hastu::attention::cpu {

// Whether the problem's key_intervals let any of these queries see any of these keys.
bool intervals_touch(const Problem& problem, const Sequence& sequence, Interval queries,
                     Interval keys);

// Overwrites, so a masked value may be anything, NaN included.
void zero_masked(const Problem& problem, const Sequence& sequence, const Tile& tile, float* values);

// Visits the tiles that hold an unmasked pair, trimmed to the keys that their queries reach.
template <class Visitor>
void for_each_tile(const Problem& problem, const Sequence& sequence, Visitor visit) {
  for (int first = 0; first < sequence.queries; first += kQueriesPerTile) {
    const Interval queries{first, std::min(first + kQueriesPerTile, sequence.queries)};
    const Reach reach = sequence.mask.reach_of_queries(queries);
    const Interval hull = reach.some.hull();
    const TileWalk<kKeysPerTile> walk(reach.some);
    for (int step = 0; step < walk.count(); ++step) {
      const Interval keys = walk[step].clipped_to(hull);
      const bool listed = problem.key_intervals.present();
      if (listed && !intervals_touch(problem, sequence, queries, keys)) continue;
      visit(Tile{queries, keys, listed || reach.classify(keys) != TileKind::kFull});
    }
  }
}

}  // namespace hastu::attention::cpu
