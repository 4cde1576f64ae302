// Picks the strongest few of some thousand items, and puts them in order. Sorting by comparisons
// would spend most of its time on branches that cannot be predicted, so neither does that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace hastu::signals {

inline constexpr float kNotWanted = -1;

// The places of the `count` greatest strengths, in rising order; among equals the later ones. A
// strength is 0 or more, or kNotWanted.
void find_strongest(std::span<const float> strengths, int32_t count, std::vector<int32_t>& places);

struct PlacedItem {
  int32_t item;
  int32_t place;
};

// Every item is below `items`.
void sort_by_item(std::vector<PlacedItem>& all, size_t items, std::vector<PlacedItem>& scratch);

// Calls visit(index, place) for each of `items` that is the item at some place of `sorted`. It is
// fastest if `items` are in order too.
template <class Sorted, class ItemOf, class Visit>
void for_each_match(std::span<const int32_t> items, const Sorted& sorted, ItemOf item_of,
                    Visit visit) {
  size_t place = 0;
  for (size_t index = 0; index < items.size(); ++index) {
    if (index > 0 && items[index] < items[index - 1])
      place = std::ranges::lower_bound(sorted, items[index], {}, item_of) - sorted.begin();
    while (place < sorted.size() && std::invoke(item_of, sorted[place]) < items[index]) ++place;
    if (place < sorted.size() && std::invoke(item_of, sorted[place]) == items[index])
      visit(index, place);
  }
}

}  // namespace hastu::signals
