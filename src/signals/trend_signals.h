// The trends' term of a score. It takes two combiners, since events that HSTU has not learnt from
// are few, and any event can teach what the trends mean:
//
//   trends --combiner--> a trending item's chance --blend, with its score so far--> the term
#pragma once

#include <span>

#include "signals/item_counts.h"
#include "signals/trending.h"

namespace hastu::signals {

struct TrendSignals {
  Trends trends;
  Combiner combiner, blend;
  // Whether the present is known, which it is once events have been posted. Until then a score is
  // for the user's next event whenever that came, and has no term of the trends.
  bool is_live = false;

  bool operator==(const TrendSignals&) const = default;
};

// Replaces a TrendReader's inputs by those of the blend, but for the first, which is the score.
void prepare_blend(const Combiner& combiner, const ItemCounts& counts, int32_t last_item,
                   Trending& trending);

// To the scores of those of `items` that are trending, and not minus infinity.
void add_trend_terms(const Combiner& blend, const Trending& prepared,
                     std::span<const int32_t> items, std::span<float> scores);

}  // namespace hastu::signals
