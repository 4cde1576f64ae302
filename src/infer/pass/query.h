// A request in the model's terms, and the most that a predictor is asked at once.
#pragma once

#include <vector>

#include "infer/cache/page_cache.h"

namespace hastu::infer {

inline constexpr int kMostCandidates = 4096;  // in one query

struct Query {
  Sequence sequence;  // a retrieval model needs at least one event

  // To be scored. One may be model::kUnknown.
  std::vector<int32_t> candidates;

  // Or else how many of the catalogue's best items to find.
  int top = 0;
  std::vector<int32_t> excluded;  // no more entries than the catalogue has
};

struct Limits {
  int batch = 1;  // queries in a pass
  int top = 1;
  int page_size = 32;
};

}  // namespace hastu::infer
