// A request in the model's terms, and the most that a predictor is asked at once.
#pragma once

#include <optional>
#include <vector>

#include "infer/cache/page_cache.h"
#include "infer/items/filter.h"
#include "infer/score/item_set.h"
#include "signals/signals.h"

namespace hastu::infer {

inline constexpr int kMostCandidates = 4096;  // in one query

inline constexpr size_t kLeastQueriesForThreads = 8;  // to share out their counted signals

struct Query {
  Sequence sequence;  // a retrieval model needs at least one event

  // To be scored, unless it has a `top`. One may be model::kUnknown.
  std::vector<int32_t> candidates;

  // If above 0, the result is the best so many of the catalogue.
  int top = 0;
  std::vector<int32_t> excluded;  // from those; no more entries than the catalogue has
  Allowed allowed;

  // These two are for a Responder, which makes `allowed` of the first.
  Filter filter;
  bool wants_popular = false;  // items, in place of a history

  // In place of a history: scores are then the cosines with this item's vector, with no signals.
  std::optional<int32_t> similar_to;
  // In place of any score, the result's values are the user's unit vector.
  bool wants_vector = false;

  IndexedHistory latest;  // of the history's events, for a model with counted signals
};

struct Limits {
  int batch = 1;  // queries in a round
  int top = 1;
  int page_size = 32;
  int recent_users = 0;        // see RecentUsers
  std::optional<int> breadth;  // of an approximate search, in place of the exact one
};

}  // namespace hastu::infer
