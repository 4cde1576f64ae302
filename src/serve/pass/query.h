// A request and its result, in the model's terms.
#pragma once

#include <cstdint>
#include <vector>

#include "serve/cache/page_cache.h"

namespace hastu::serve {

struct Query {
  // The model's window: the contexts, then each event's item and action. A token's key is a dynamic
  // table's, or without those the item's index. A retrieval model needs at least one event.
  Sequence history;

  // To be scored: keys for a ranking model, and otherwise indices, negative for an unknown item.
  std::vector<int64_t> candidates;

  // Or else how many of the catalogue's best items to find.
  int top = 0;
  std::vector<int32_t> excluded;  // no more entries than the catalogue has
};

struct Scores {
  std::vector<int32_t> items;  // of a search, best first
  std::vector<float> values;   // cosines, or [candidates, outputs] logits
};

}  // namespace hastu::serve
