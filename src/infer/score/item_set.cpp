#include "infer/score/item_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

#include "core/error.h"
#include "core/portable.h"

namespace hastu::infer {
namespace {

constexpr int64_t kBytesOfDeviceSets = 256 << 20;
constexpr int64_t kMostDeviceSets = 256;

}  // namespace

ItemSet::ItemSet(int32_t items, int32_t held)
    : items_(items), words_(ceil_div(int64_t{items}, kWordItems)) {
  std::fill_n(words_.begin(), held / kWordItems, ~0U);
  if (held % kWordItems != 0) words_[held / kWordItems] = bit_of(held) - 1;
}

int32_t ItemSet::count() const {
  int32_t sum = 0;
  for (const uint32_t word : words_) sum += std::popcount(word);
  return sum;
}

void ItemSet::keep_marked(std::span<const uint8_t> marks) {
  constexpr uint64_t kGatherBits = 0x0102040810204080;  // each byte's lowest, into the top byte
  for (uint32_t& word : words_) {
    std::array<uint64_t, kWordItems / 8> eights{};
    if (marks.size() >= kWordItems) {
      std::memcpy(eights.data(), marks.data(), kWordItems);
    } else {
      std::ranges::copy(marks, reinterpret_cast<uint8_t*>(eights.data()));
    }
    marks = marks.subspan(std::min<size_t>(marks.size(), kWordItems));
    uint32_t kept = 0;
    for (size_t part = 0; part < eights.size(); ++part) {
      kept |= static_cast<uint32_t>(eights[part] * kGatherBits >> 56) << 8 * part;
    }
    word &= kept;
  }
}

ItemSet& ItemSet::operator&=(const ItemSet& other) {
  std::ranges::transform(words_, other.words_, words_.begin(), std::bit_and());
  return *this;
}

ItemSet& ItemSet::operator|=(const ItemSet& other) {
  std::ranges::transform(words_, other.words_, words_.begin(), std::bit_or());
  return *this;
}

DeviceSets::DeviceSets(const Device& device, int32_t items)
    : arena_(device),
      items_(items),
      capacity_(std::clamp<int64_t>(kBytesOfDeviceSets / (items / 8 + 1), 1, kMostDeviceSets)) {}

const uint32_t* DeviceSets::words_of(const Allowed& set) {
  if (!set) return nullptr;
  if (set->catalogue() != items_) {
    throw Error(fmt::format("a filter is for {} items, but the catalogue has {}", set->catalogue(),
                            items_));
  }
  if (!arena_.device().is_cuda()) return set->words().data();

  auto copy = std::ranges::find(copies_, set, [](const Copy& each) { return each.set.lock(); });
  if (copy == copies_.end()) {
    copy = std::ranges::find_if(copies_, [](const Copy& each) { return each.set.expired(); });
    if (copy == copies_.end() && copies_.size() < capacity_) {
      copy = copies_.insert(copy, {.words = arena_.zeros(DType::kI32, {std::ssize(set->words())})});
    }
    if (copy == copies_.end()) copy = copies_.begin();
    copy->set = set;
    arena_.device().copy(copy->words.data(), set->words().data(), set->words().size_bytes());
  }
  std::rotate(copy, copy + 1, copies_.end());
  return copies_.back().words.data<uint32_t>();
}

}  // namespace hastu::infer
