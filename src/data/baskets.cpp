#include "data/baskets.h"

#include <algorithm>
#include <numeric>

#include "core/random.h"

namespace hastu::data {

bool has_baskets(const Interactions& log) {
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const std::span<const int64_t> times = log.times_of(user);
    if (std::ranges::adjacent_find(times) != times.end()) return true;
  }
  return false;
}

EventRange basket_at(const Interactions& log, int32_t user, int64_t event) {
  const int64_t* const all = log.times.data();
  const auto [begin, end] =
      std::equal_range(all + log.offsets[user], all + log.offsets[user + 1], all[event]);
  return {begin - all, end - all};
}

// A basket is ordered by a hash of each item's index. Items are numbered as they first appear, so
// the indices themselves would put the popular ones first.
std::vector<int32_t> basket_order(std::span<const int32_t> items, std::span<const int64_t> times) {
  const auto comes_before = [&](int32_t one, int32_t other) {
    if (times[one] != times[other]) return times[one] < times[other];
    return RandomKey().bits(items[one]) < RandomKey().bits(items[other]);
  };
  int32_t in_order = 1;
  while (in_order < std::ssize(times) && !comes_before(in_order, in_order - 1)) ++in_order;
  if (in_order >= std::ssize(times)) return {};
  std::vector<int32_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, comes_before);
  return order;
}

void reorder(std::span<int32_t> values, std::span<const int32_t> order) {
  const std::vector before(values.begin(), values.end());
  std::ranges::transform(order, values.begin(), [&](int32_t event) { return before[event]; });
}

void order_baskets(Interactions& log) {
  std::vector<std::vector<int32_t>*> columns{&log.items};
  if (log.actions) columns.push_back(&log.actions->values);
  for (Feature& detail : log.details) columns.push_back(&detail.values);
  if (!log.labels.empty()) columns.push_back(&log.labels);
#pragma omp parallel for schedule(dynamic, 256)
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const std::vector<int32_t> order = basket_order(log.items_of(user), log.times_of(user));
    for (std::vector<int32_t>* column : columns) {
      reorder(std::span(*column).subspan(log.offsets[user], order.size()), order);
    }
  }
}

}  // namespace hastu::data
