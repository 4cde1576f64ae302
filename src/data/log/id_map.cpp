#include "data/log/id_map.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>
#include <utility>

#include "core/error.h"
#include "core/random.h"
#include "data/log/huge_pages.h"

namespace hastu::data {
namespace {

constexpr size_t kKeyBytes = 2 * sizeof(uint64_t);

uint64_t four_bytes_at(const char* text) {
  uint32_t bytes = 0;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

// `id` has more than 8 bytes. It goes word by word, since a memcmp of the whole may read on into
// cache lines that were not prefetched.
bool has_same_bytes(const char* stored, std::string_view id) {
  constexpr size_t kWord = sizeof(uint64_t);
  const auto differs = [&](size_t at) {
    return std::memcmp(stored + at, id.data() + at, kWord) != 0;
  };
  for (size_t at = 0; at + kWord < id.size(); at += kWord) {
    if (differs(at)) return false;
  }
  return !differs(id.size() - kWord);
}

}  // namespace

inline IdMap::Slot IdMap::key_of(std::string_view id) {
  Slot key{.length = static_cast<uint32_t>(id.size())};
  if (id.size() > kKeyBytes) {
    key.head = std::hash<std::string_view>{}(id);
  } else if (id.size() >= 4) {
    // Two pieces from each end, which may overlap, cover any length with no branch to mispredict.
    const size_t step = id.size() / 8 * 4;
    const char* last = id.data() + id.size() - 4;
    key.head = four_bytes_at(id.data()) << 32 | four_bytes_at(id.data() + step);
    key.tail = four_bytes_at(last) << 32 | four_bytes_at(last - step);
  } else {
    for (const char byte : id) key.head = key.head << 8 | static_cast<uint8_t>(byte);
  }
  return key;
}

inline size_t IdMap::home_of(const Slot& key) const {
  constexpr uint64_t kLargeOdd = 0x9E37'79B9'7F4A'7C15;
  const uint64_t tail = key.length > kKeyBytes ? 0 : key.tail;
  return RandomKey().bits(key.head + tail * kLargeOdd + key.length) & (slots_.size() - 1);
}

inline size_t IdMap::candidate(size_t position, const Slot& key) const {
  const uint64_t compared = key.length > kKeyBytes ? 0 : ~uint64_t{0};  // of the tail
  for (;; ++position) {
    position &= slots_.size() - 1;
    const Slot& slot = slots_[position];
    const uint64_t difference =
        (slot.head ^ key.head) | ((slot.tail ^ key.tail) & compared) | (slot.length ^ key.length);
    if (difference == 0 || slot.index == kEmpty) return position;
  }
}

inline size_t IdMap::slot_of(std::string_view id, const Slot& key, size_t home) const {
  for (size_t position = home;; ++position) {
    position = candidate(position, key);
    const Slot& slot = slots_[position];
    if (id.size() <= kKeyBytes || slot.index == kEmpty || has_same_bytes(&text_[slot.tail], id))
      return position;
  }
}

int32_t IdMap::insert(std::string_view id, const Slot& key, size_t position) {
  const int32_t index = size();
  if (index == std::numeric_limits<int32_t>::max()) {
    throw InputError("there are more than 2,147,483,647 distinct IDs");
  }
  slots_[position] = {key.head, id.size() > kKeyBytes ? text_.size() : key.tail, key.length, index};
  text_.append(id);
  starts_.push_back(text_.size());
  if (2 * starts_.size() > slots_.size()) rehash(2 * slots_.size());
  return index;
}

int32_t IdMap::add(std::string_view id) {
  const Slot key = key_of(id);
  const size_t position = slot_of(id, key, home_of(key));
  return slots_[position].index != kEmpty ? slots_[position].index : insert(id, key, position);
}

// For each batch it prefetches the slots, then the text of the long IDs, and only then looks them
// up. The prefetches have loops of their own, since only loads that are close together overlap.
void IdMap::add_all(std::span<const std::string_view> ids, std::span<int32_t> indices) {
  constexpr size_t kBatch = 64;
  std::array<Slot, kBatch> keys{};
  std::array<size_t, kBatch> homes{};
  for (size_t first = 0; first < ids.size(); first += kBatch) {
    const auto batch = ids.subspan(first, std::min(kBatch, ids.size() - first));
    for (size_t row = 0; row < batch.size(); ++row) {
      keys[row] = key_of(batch[row]);
      homes[row] = home_of(keys[row]);
      __builtin_prefetch(&slots_[homes[row]].head);
      // A probe may run on into the next cache line.
      __builtin_prefetch(&slots_[(homes[row] + 2) & (slots_.size() - 1)].tail);
    }
    for (size_t row = 0; row < batch.size(); ++row) {
      if (keys[row].length <= kKeyBytes) continue;
      const Slot& slot = slots_[candidate(homes[row], keys[row])];
      if (slot.index == kEmpty) continue;
      __builtin_prefetch(&text_[slot.tail]);
      __builtin_prefetch(&text_[slot.tail + slot.length - 1]);
    }

    const size_t slots = slots_.size();  // the homes hold until it changes
    for (size_t row = 0; row < batch.size(); ++row) {
      const size_t home = slots_.size() == slots ? homes[row] : home_of(keys[row]);
      const size_t position = slot_of(batch[row], keys[row], home);
      const int32_t index = slots_[position].index;
      indices[first + row] = index != kEmpty ? index : insert(batch[row], keys[row], position);
    }
  }
}

std::optional<int32_t> IdMap::find(std::string_view id) const {
  const Slot key = key_of(id);
  const int32_t index = slots_[slot_of(id, key, home_of(key))].index;
  if (index == kEmpty) return std::nullopt;
  return index;
}

void IdMap::reserve(size_t count) {
  starts_.reserve(count + 1);
  if (2 * (count + 1) > slots_.size()) rehash(std::bit_ceil(2 * (count + 1)));
}

void IdMap::rehash(size_t slots) {
  const std::vector<Slot> old = std::exchange(slots_, {});
  resize_in_huge_pages(slots_, slots);
  for (const Slot& slot : old) {
    if (slot.index == kEmpty) continue;
    size_t position = home_of(slot);
    while (slots_[position].index != kEmpty) position = (position + 1) & (slots_.size() - 1);
    slots_[position] = slot;
  }
}

}  // namespace hastu::data
