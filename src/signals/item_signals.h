// A retrieval model's score with its counted signals:
//
//   cosine + a prior from the item's popularity + the combiner's term, if the item is related
//                                               + the trends' term, if it is trending
//
// The first two are HSTU's product and a bias, which a search takes over the whole catalogue. The
// others are there for few items, which are scored one by one. So the top k of the sum is exact.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "signals/choice.h"
#include "signals/related.h"
#include "signals/trend_signals.h"

namespace hastu::signals {

struct ItemSignals {
  ItemCounts counts;
  Combiner combiner;
  std::optional<TrendSignals> of_trends;  // if the log has times

  bool is_live() const { return of_trends && of_trends->is_live; }

  std::vector<float> priors() const;
  // To the scores of those of `items` that `relations` has. Each comes in as the item's cosine plus
  // its prior, or as minus infinity for one that is removed.
  void add_terms(const Relations& relations, std::span<const int32_t> items,
                 std::span<float> scores) const;
  // With the inputs of add_trend_terms(); none unless the model is live, and `history` has times.
  Trending trending_for(TimedEvents history, TrendReader& read) const;

  bool operator==(const ItemSignals&) const = default;
};

// A score as answers show it: in the same order, and between -1 and 1 as a cosine is.
float squashed(float score);

// Some items and their cosines, which are minus infinity for those that are removed.
struct Cosines {
  std::span<const int32_t> items;
  std::span<const float> values;
};

// An example for the combiner. `related` are those of relations.related, and `others` HSTU's best
// of the rest. `targets` are sorted, and one that `counts` has not seen is no target.
Choice choice_among(const ItemCounts& counts, const Relations& relations,
                    std::span<const float> related, Cosines others,
                    std::span<const int32_t> targets);

}  // namespace hastu::signals
