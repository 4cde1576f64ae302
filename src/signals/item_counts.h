// What is counted of a log's items: how often each occurs, and its strongest links to others. Time
// and memory grow with the events, not with the catalogue's square.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/splits.h"

namespace hastu::signals {

inline constexpr int64_t kMostLinksOfAnItem = 128;

// From one item to `item`. Each weight is discounted for the two items' popularity.
struct Link {
  int32_t item;
  float follows = 0;   // `item` came a few baskets later, each time counting 1 / their distance
  float precedes = 0;  // or earlier
  float together = 0;  // it was near in the history, in any order, or in the same basket
  float adjacent = 0;  // it was in the very next basket; or in the one before, counting half

  float ordered() const { return follows + precedes / 2; }
  bool operator==(const Link&) const = default;
};

struct ItemCounts {
  std::vector<float> events;     // [items]
  std::vector<float> recent;     // [items]: the same, with each counting less for its age
  std::vector<float> repeats;    // [items]: the events whose user had taken the item shortly before
  std::vector<int64_t> offsets;  // [items + 1], into `links`
  std::vector<Link> links;

  std::span<const Link> links_of(int32_t item) const {
    return std::span(links).subspan(offsets[item], offsets[item + 1] - offsets[item]);
  }
  bool operator==(const ItemCounts&) const = default;
};

// These read only the training events of `parts`. Without `baskets`, each event is one of its own.
std::vector<float> count_events(const data::Interactions& log, const data::Parts& parts);
ItemCounts count_items(const data::Interactions& log, const data::Parts& parts, bool baskets);

}  // namespace hastu::signals
