// The IDs of a log, spelled exactly as they were there ("007" is not "7"), and their dense indices.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hastu::data {

// Indices count from 0 in the order in which the IDs were added.
class IdMap {
 public:
  // The index of `id`, which is size() if it is new.
  int32_t add(std::string_view id);
  // The same for each in turn, but faster, since their cache misses overlap.
  void add_all(std::span<const std::string_view> ids, std::span<int32_t> indices);
  // Makes room for so many IDs in all, which saves growing by steps.
  void reserve(size_t count);

  std::optional<int32_t> find(std::string_view id) const;

  int32_t size() const { return static_cast<int32_t>(starts_.size() - 1); }
  // The view lasts until the next add().
  std::string_view operator[](int32_t index) const {
    return {text_.data() + starts_[index], starts_[index + 1] - starts_[index]};
  }

  bool operator==(const IdMap& other) const {
    return text_ == other.text_ && starts_ == other.starts_;
  }

 private:
  static constexpr int32_t kEmpty = -1;
  // An ID of up to 16 bytes is its own key, so most look-ups touch only their slot. A longer one's
  // `head` is its hash, and its `tail` in a slot is its start in text_.
  struct Slot {
    uint64_t head = 0;
    uint64_t tail = 0;
    uint32_t length = 0;
    int32_t index = kEmpty;
  };

  static Slot key_of(std::string_view id);  // a slot without an index
  size_t home_of(const Slot& key) const;    // the first slot to try
  // Linear probing: the first slot from `position` on that is empty or matches `key`. For a long ID
  // that compares only the hash and the length.
  size_t candidate(size_t position, const Slot& key) const;
  int32_t insert(std::string_view id, const Slot& key, size_t position);  // at an empty slot
  // The slot that holds the ID, or the empty one where it would go.
  size_t slot_of(std::string_view id, const Slot& key, size_t home) const;
  void rehash(size_t slots);

  std::string text_;                                 // all IDs, end to end
  std::vector<size_t> starts_{0};                    // [size() + 1], into text_
  std::vector<Slot> slots_ = std::vector<Slot>(16);  // a power of two, at most half full
};

}  // namespace hastu::data
