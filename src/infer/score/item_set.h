// The items that a search may return, as a bitmap, and the device's copies of such sets.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/memory.h"

namespace hastu::infer {

// Item i is bit i % 32 of word i / 32.
class ItemSet {
 public:
  static constexpr int kWordItems = 32;

  // Of a catalogue of `items`, with its first `held` in it.
  explicit ItemSet(int32_t items, int32_t held = 0);

  int32_t catalogue() const { return items_; }
  int32_t count() const;  // it reads the whole bitmap
  bool contains(int32_t item) const { return (words_[item / kWordItems] & bit_of(item)) != 0; }
  std::span<const uint32_t> words() const { return words_; }

  void insert(int32_t item) { words_[item / kWordItems] |= bit_of(item); }
  void erase(int32_t item) { words_[item / kWordItems] &= ~bit_of(item); }
  void keep_marked(std::span<const uint8_t> marks);  // 1 or 0 for each of the first items
  // Both sets are of one catalogue.
  ItemSet& operator&=(const ItemSet& other);
  ItemSet& operator|=(const ItemSet& other);

  bool operator==(const ItemSet&) const = default;

 private:
  static uint32_t bit_of(int32_t item) { return 1U << item % kWordItems; }

  int32_t items_;
  std::vector<uint32_t> words_;
};

// Null allows every item. A set never changes once it is shared, so its address names its content.
using Allowed = std::shared_ptr<const ItemSet>;

// Keeps the sets that were used last in the device's memory, so that a repeated one costs nothing.
class DeviceSets {
 public:
  DeviceSets(const Device& device, int32_t items);

  size_t capacity() const { return capacity_; }

  // The bitmap, or null for null. It lasts until capacity() other sets have been asked for.
  const uint32_t* words_of(const Allowed& set);

 private:
  struct Copy {
    std::weak_ptr<const ItemSet> set;
    Tensor words;
  };

  Arena arena_;
  int32_t items_;
  size_t capacity_;
  std::vector<Copy> copies_;  // the latest used last
};

}  // namespace hastu::infer
