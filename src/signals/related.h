// The few hundred items that a history says something about: its own, and those linked to its
// latest ones.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "signals/item_counts.h"
#include "signals/sparse_sums.h"
#include "signals/strongest.h"

namespace hastu::signals {

inline constexpr int64_t kOwnEvents = 512;  // the latest ones of a history, which the signals read
inline constexpr int64_t kMostLinkedItems = 192;

// Oldest first.
struct PastEvents {
  std::span<const int32_t> items;
  std::span<const int64_t> times;  // empty unless events of one time are a basket
};

// The events of `user` before event `end` of the log.
PastEvents past_of(const data::Interactions& log, int32_t user, int64_t end, bool baskets);

// Sums over the history's events, each of which counts less for every basket that came after it.
struct Related {
  int32_t item;
  // Of the item's own events: not decayed, decayed slowly, and decayed fast.
  float own = 0, own_recent = 0, own_latest = 0;
  // Of the links that lead to it. The first four are in the order of a Link's weights, so
  // that one vector instruction adds those; all but `together` decay fast.
  float follows_latest = 0, precedes_latest = 0, together = 0, adjacent = 0;
  float follows = 0, precedes = 0, together_squares = 0;
  float links = 0;      // their number
  float two_links = 0;  // of paths through one of the most strongly related items

  float by_rules() const { return follows + precedes / 2; }  // the "sequential rules" of the field
};

struct Relations {
  std::vector<int32_t> items;    // in rising order
  std::vector<Related> related;  // in the order of their items
  Related largest{0};            // of each sum of links
  float baskets = 0;             // that were read
};

// It keeps scratch memory between calls, so each thread needs its own.
class Relater {
 public:
  Relations operator()(const ItemCounts& counts, PastEvents past);

 private:
  float add_events(const ItemCounts& counts, PastEvents past);  // returns their baskets
  void add_second_links(const ItemCounts& counts);

  SparseSums<Related> sums_;
  std::vector<float> strengths_;
  std::vector<int32_t> places_;
  std::vector<PlacedItem> chosen_, scratch_;
};

}  // namespace hastu::signals
