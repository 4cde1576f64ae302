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

constexpr size_t kKeyBytes = sizeof(uint64_t);
constexpr int kHashBits = 20;  // of a long ID's key, which leaves room for 16 TiB of text
constexpr uint64_t kHashMask = (uint64_t{1} << kHashBits) - 1;

// Of more than 8 bytes. memcmp reads on into cache lines that were not prefetched.
bool has_same_bytes(const char* stored, std::string_view id) {
  const auto differs = [&](size_t at) {
    return std::memcmp(stored + at, id.data() + at, kKeyBytes) != 0;
  };
  for (size_t at = 0; at + kKeyBytes < id.size(); at += kKeyBytes) {
    if (differs(at)) return false;
  }
  return !differs(id.size() - kKeyBytes);
}

uint64_t digest_of(std::string_view id) {
  if (id.size() > kKeyBytes) return std::hash<std::string_view>{}(id);
  if (id.size() >= sizeof(uint32_t)) {  // two halves that may overlap, and no loop to mispredict
    uint32_t head = 0;
    uint32_t tail = 0;
    std::memcpy(&head, id.data(), sizeof head);
    std::memcpy(&tail, id.data() + id.size() - sizeof tail, sizeof tail);
    return uint64_t{head} << 32 | tail;
  }
  uint64_t bytes = 0;
  for (const char byte : id) bytes = bytes << 8 | static_cast<uint8_t>(byte);
  return bytes;
}

}  // namespace

int32_t IdMap::add(std::string_view id) {
  return add(id, digest_of(id));
}

int32_t IdMap::add(std::string_view id, uint64_t digest) {
  Slot& slot = slots_[slot_of(id, digest)];
  if (slot.index != kEmpty) return slot.index;

  const int32_t index = size();
  if (index == std::numeric_limits<int32_t>::max()) {
    throw InputError("there are more than 2,147,483,647 distinct IDs");
  }
  const uint64_t key =
      id.size() > kKeyBytes ? text_.size() << kHashBits | (digest & kHashMask) : digest;
  slot = {key, static_cast<uint32_t>(id.size()), index};
  text_.append(id);
  starts_.push_back(text_.size());
  if (2 * starts_.size() > slots_.size()) rehash(2 * slots_.size());
  return index;
}

// A batch starts to load its slots, then the text of its long IDs, and only then needs either. The
// loads have loops of their own, since only those that are close together overlap.
void IdMap::add_all(std::span<const std::string_view> ids, std::span<int32_t> indices) {
  constexpr size_t kBatch = 64;
  std::array<uint64_t, kBatch> digests{};
  std::array<size_t, kBatch> homes{};
  std::array<const char*, 2 * kBatch> texts{};
  for (size_t first = 0; first < ids.size(); first += kBatch) {
    const auto batch = ids.subspan(first, std::min(kBatch, ids.size() - first));
    for (size_t row = 0; row < batch.size(); ++row) {
      digests[row] = digest_of(batch[row]);
      homes[row] = home_of(digests[row]);
    }
    for (const size_t home : std::span(homes).first(batch.size()))
      __builtin_prefetch(&slots_[home]);

    size_t text_count = 0;
    for (size_t row = 0; row < batch.size(); ++row) {
      const size_t length = batch[row].size();
      if (length <= kKeyBytes) continue;
      const Slot& slot = slots_[candidate(homes[row], length, digests[row])];
      if (slot.index == kEmpty) continue;
      texts[text_count++] = &text_[slot.key >> kHashBits];
      texts[text_count++] = &text_[(slot.key >> kHashBits) + length - 1];
    }
    for (const char* text : std::span(texts).first(text_count)) __builtin_prefetch(text);

    for (size_t row = 0; row < batch.size(); ++row)
      indices[first + row] = add(batch[row], digests[row]);
  }
}

std::optional<int32_t> IdMap::find(std::string_view id) const {
  const int32_t index = slots_[slot_of(id, digest_of(id))].index;
  if (index == kEmpty) return std::nullopt;
  return index;
}

size_t IdMap::home_of(uint64_t digest) const {
  return RandomKey().bits(digest) & (slots_.size() - 1);
}

size_t IdMap::candidate(size_t position, size_t length, uint64_t digest) const {
  const uint64_t compared = length > kKeyBytes ? kHashMask : ~uint64_t{0};
  for (;; ++position) {
    position &= slots_.size() - 1;
    const Slot& slot = slots_[position];
    if (slot.index == kEmpty || (slot.length == length && ((slot.key ^ digest) & compared) == 0))
      return position;
  }
}

inline size_t IdMap::slot_of(std::string_view id, uint64_t digest) const {
  for (size_t position = home_of(digest);; ++position) {
    position = candidate(position, id.size(), digest);
    const Slot& slot = slots_[position];
    if (slot.index == kEmpty || id.size() <= kKeyBytes ||
        has_same_bytes(&text_[slot.key >> kHashBits], id)) {
      return position;
    }
  }
}

void IdMap::reserve(size_t count) {
  starts_.reserve(count + 1);
  if (2 * (count + 1) > slots_.size()) rehash(std::bit_ceil(2 * (count + 1)));
}

void IdMap::rehash(size_t slots) {
  const std::vector<Slot> old = std::exchange(slots_, {});
  resize_in_huge_pages(slots_, slots);
  for (const Slot slot : old) {
    if (slot.index == kEmpty) continue;
    const uint64_t digest = slot.length > kKeyBytes
                                ? digest_of({&text_[slot.key >> kHashBits], slot.length})
                                : slot.key;
    size_t position = home_of(digest);
    while (slots_[position].index != kEmpty) position = (position + 1) & (slots_.size() - 1);
    slots_[position] = slot;
  }
}

}  // namespace hastu::data
