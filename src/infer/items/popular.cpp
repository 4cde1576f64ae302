#include "infer/items/popular.h"

#include <algorithm>
#include <numeric>

namespace hastu::infer {

PopularItems::PopularItems(std::span<const float> events) : order_(events.size()) {
  const double total = std::max(std::accumulate(events.begin(), events.end(), 0.0), 1.0);
  for (const float count : events) shares_.push_back(static_cast<float>(count / total));
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, std::greater(), [&](int32_t item) { return events[item]; });
}

Scores PopularItems::best_for(const Query& query, int32_t rows) const {
  std::vector<int32_t> excluded = query.excluded;
  std::ranges::sort(excluded);
  Scores best;
  for (int32_t place = 0; place < rows && std::ssize(best.items) < query.top; ++place) {
    const bool is_counted = place < std::ssize(order_);
    const int32_t item = is_counted ? order_[place] : place;
    if (query.allowed && !query.allowed->contains(item)) continue;
    if (std::ranges::binary_search(excluded, item)) continue;
    best.items.push_back(item);
    best.values.push_back(is_counted ? shares_[item] : 0);
  }
  return best;
}

}  // namespace hastu::infer
