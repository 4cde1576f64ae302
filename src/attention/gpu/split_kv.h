// Split-KV. A few queries on a long cached history make too few work tiles for all the SMs. With no
// softmax, key tiles are independent, so the keys can be split and the partial outputs summed.
//
// To the paged kernels a split is one more head: split s of head h writes head s * heads + h of a
// scratch tensor, which combine_splits() then reduces.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace hastu::attention::gpu {

// The number of splits that a simple cost model finds fastest. Its unit of time is one main-loop
// step over 64 keys.
constexpr int best_splits(int64_t work_tiles, int64_t keys, int multiprocessors) {
  constexpr int kMostSplits = 32;
  constexpr double kTileOverhead = 3;       // a work tile's load of Q and store of O
  constexpr double kCombineLaunch = 1.5;    // starting combine_splits()
  constexpr double kCombinePerTile = 0.02;  // its time for each partial tile
  // With so many, the shortest tiles of a causal mask fill the last wave.
  if (work_tiles >= 2 * multiprocessors) return 1;
  const int64_t steps = ceil_div(keys, 64);
  int best = 1;
  double least = 0;
  for (int splits = 1; splits <= kMostSplits; ++splits) {
    const int64_t partials = work_tiles * splits;
    const double time =
        static_cast<double>(ceil_div(partials, multiprocessors)) *
            (static_cast<double>(ceil_div(steps, splits)) + kTileOverhead) +
        (splits > 1 ? kCombineLaunch + kCombinePerTile * static_cast<double>(partials) : 0);
    if (splits == 1 || time < least) {
      best = splits;
      least = time;
    }
  }
  return best;
}

}  // namespace hastu::attention::gpu
