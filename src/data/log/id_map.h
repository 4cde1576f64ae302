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
  // An ID of up to 8 bytes is its own key, so most look-ups touch one cache line. A longer one's
  // key is its start in text_ above a part of its hash, so that it takes only one more.
  struct Slot {
    uint64_t key = 0;
    uint32_t length = 0;
    int32_t index = kEmpty;
  };

  // `digest` is a short ID's bytes, or a long one's hash.
  int32_t add(std::string_view id, uint64_t digest);
  size_t home_of(uint64_t digest) const;  // the first slot to try
  // The first slot from `position` on that is empty or, for all that it shows, holds the ID.
  size_t candidate(size_t position, size_t length, uint64_t digest) const;
  size_t slot_of(std::string_view id, uint64_t digest) const;  // where it is, or would go
  void rehash(size_t slots);

  std::string text_;                                 // all IDs, end to end
  std::vector<size_t> starts_{0};                    // [size() + 1], into text_
  std::vector<Slot> slots_ = std::vector<Slot>(16);  // a power of two, at most half full
};

}  // namespace hastu::data
