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

  // Calls add(sums, each) for each of `all`, by its `item`. It finds all their places first, so
  // that no load has to wait for the address of an earlier store.
  template <class All, class Add>
  void add_each(const All& all, Add add) {
    places_.resize(std::max(places_.size(), all.size()));
    int32_t count = count_;
    int32_t* const slots = slots_.data();
    int32_t* const places = places_.data();
    for (size_t index = 0; index < all.size(); ++index) {
      int32_t& slot = slots[all[index].item];
      const int32_t is_new = slot == 0 ? 1 : 0;
      count += is_new;
      places[index] = slot += is_new * count;
    }
    count_ = count;
    Sums* const touched = sums_.data();
    for (size_t index = 0; index < all.size(); ++index) {
      const auto& each = all[index];
      Sums& sums = touched[places[index] - 1];
      sums.item = each.item;
      add(sums, each);
    }
  }

  Sums* find(int32_t item) {  // null if it has not been touched
    const bool has = static_cast<size_t>(item) < slots_.size() && slots_[item] > 0;
    return has ? &sums_[slots_[item] - 1] : nullptr;
  }

  // In the order of their first use. They may be reordered, if clear() comes next.
  std::span<Sums> touched() { return std::span(sums_).first(count_); }

 private:
  std::vector<int32_t> slots_;   // by item: its place in sums_ from 1, or 0
  std::vector<Sums> sums_;       // zeros from count_ on
  std::vector<int32_t> places_;  // scratch
  int32_t count_ = 0;
};

}  // namespace hastu::signals
