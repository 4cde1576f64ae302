#include "signals/strongest.h"

#include <array>
#include <bit>
#include <numeric>

#include "core/vectorized.h"

namespace hastu::signals {
namespace {

int32_t count_from(std::span<const float> strengths, float least) {
  return vectorized([&] {
    int32_t count = 0;
    for (const float strength : strengths) count += strength >= least ? 1 : 0;
    return count;
  });
}

}  // namespace

// The threshold is found bit by bit, since positive floats are ordered as their bits are.
void find_strongest(std::span<const float> strengths, int32_t count, std::vector<int32_t>& places) {
  uint32_t threshold = 0;
  int32_t reaching = count_from(strengths, 0);
  for (uint32_t bit = 1U << 30; bit != 0 && reaching > count; bit >>= 1) {
    const int32_t fewer = count_from(strengths, std::bit_cast<float>(threshold | bit));
    if (fewer < count) continue;
    threshold |= bit;
    reaching = fewer;
  }
  const auto least = std::bit_cast<float>(threshold);
  places.resize(reaching + 1);
  size_t found = 0;
  for (int32_t place = 0; place < std::ssize(strengths); ++place) {
    places[found] = place;
    found += strengths[place] >= least ? 1 : 0;
  }
  places.pop_back();
  if (int32_t excess = reaching - count; excess > 0)
    std::erase_if(places, [&](int32_t place) { return strengths[place] == least && excess-- > 0; });
}

// A radix sort.
void sort_by_item(std::vector<PlacedItem>& all, size_t items, std::vector<PlacedItem>& scratch) {
  constexpr int kBits = 7;
  scratch.resize(all.size());
  for (int shift = 0; items >> shift != 0; shift += kBits) {
    const auto digit = [shift](PlacedItem each) { return each.item >> shift & ((1 << kBits) - 1); };
    std::array<int32_t, 1 << kBits> starts{};
    for (const PlacedItem each : all) ++starts[digit(each)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    for (const PlacedItem each : all) scratch[starts[digit(each)]++] = each;
    all.swap(scratch);
  }
}

}  // namespace hastu::signals
