// Sums by item, of which few are touched. Clearing costs what was touched, not the catalogue.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace hastu::signals {

// `Sums` is an aggregate whose first member is `item`.
template <class Sums>
class SparseSums {
 public:
  // It must be called before the first use. Up to `most` items may then be touched.
  void clear(size_t items, size_t most) {
    for (Sums& sums : touched()) {
      slots_[sums.item] = 0;
      sums = {};
    }
    count_ = 0;
    slots_.resize(items);
    sums_.resize(std::max(sums_.size(), std::min(items, most)));
  }

  // It has no branch, since whether an item is new cannot be predicted.
  Sums& operator[](int32_t item) {
    const int32_t is_new = slots_[item] == 0 ? 1 : 0;
    count_ += is_new;
    Sums& sums = sums_[(slots_[item] += is_new * count_) - 1];
    sums.item = item;
    return sums;
  }

  // In the order of their first use. They may be reordered, if clear() comes next.
  std::span<Sums> touched() { return std::span(sums_).first(count_); }

 private:
  std::vector<int32_t> slots_;  // by item: its place in sums_ from 1, or 0
  std::vector<Sums> sums_;      // zeros from count_ on
  int32_t count_ = 0;
};

}  // namespace hastu::signals
