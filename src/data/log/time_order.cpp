#include "data/log/time_order.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace hastu::data {
namespace {

struct Entry {
  int64_t time;
  int32_t item;
  uint32_t place;  // in the history, before it was ordered
};

// A short history is ordered by counting, which is quadratic but has no branches to mispredict.
constexpr size_t kLongestCounted = 512;

// An event's place is the number of earlier times, plus the number of its ties that came before it.
void order_by_counting(std::span<const int64_t> times, std::span<const int32_t> items,
                       std::span<Entry> entries) {
  constexpr size_t kBlock = 16;  // events whose counts stay in vector registers
  std::array<uint16_t, kLongestCounted> ties;
  std::fill_n(ties.begin(), times.size(), 0);
  for (size_t first = 0; first < times.size(); first += kBlock) {
    std::array<int64_t, kBlock> block{};
    std::array<int64_t, kBlock> earlier{};
    const size_t count = std::min(kBlock, times.size() - first);
    std::ranges::copy(times.subspan(first, count), block.begin());
    for (const int64_t time : times) {
#pragma omp simd
      for (size_t lane = 0; lane < kBlock; ++lane) earlier[lane] += time < block[lane] ? 1 : 0;
    }
    for (size_t lane = 0; lane < count; ++lane) {
      const auto index = static_cast<uint32_t>(first + lane);
      entries[earlier[lane] + ties[earlier[lane]]++] = {times[index], items[index], index};
    }
  }
}

// Fisher and Yates's shuffle, within each run of equal times.
void shuffle_ties(std::span<Entry> entries, RandomKey key) {
  size_t run_start = 0;
  for (size_t index = 1; index < entries.size(); ++index) {
    if (entries[index].time != entries[run_start].time) run_start = index;
    const auto choices = static_cast<uint32_t>(index - run_start + 1);
    std::swap(entries[index], entries[run_start + key.below(index, choices)]);
  }
}

void order_history(Interactions& log, Extras& extras, int32_t user,
                   std::optional<RandomKey> tie_key, std::vector<Entry>& entries) {
  const bool is_sorted = std::ranges::is_sorted(log.times_of(user));
  if (is_sorted && !tie_key) return;
  const int64_t first = log.offsets[user];
  const std::span<const int64_t> times = log.times_of(user);
  const std::span<const int32_t> items = log.items_of(user);
  entries.resize(times.size());
  if (!is_sorted && times.size() <= kLongestCounted) {
    order_by_counting(times, items, entries);
  } else {
    for (uint32_t index = 0; index < times.size(); ++index) {
      entries[index] = {times[index], items[index], index};
    }
    if (!is_sorted) std::ranges::stable_sort(entries, {}, &Entry::time);
  }
  if (tie_key) shuffle_ties(entries, tie_key->child(user));

  std::ranges::transform(entries, log.times.begin() + first, &Entry::time);
  std::ranges::transform(entries, log.items.begin() + first, &Entry::item);
  for (std::vector<int32_t>& column : extras) {
    const auto values = column.begin() + first;
    const std::vector before(values, values + std::ssize(entries));
    std::ranges::transform(entries, values,
                           [&](const Entry& entry) { return before[entry.place]; });
  }
}

}  // namespace

int64_t sort_by_time(Interactions& log, Extras& extras, std::optional<RandomKey> tie_key) {
  int64_t tied = 0;
  std::vector<Entry> entries;  // each thread's own
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : tied) private(entries)
  for (int32_t user = 0; user < log.user_count(); ++user) {
    order_history(log, extras, user, tie_key, entries);
    const std::span<const int64_t> times = log.times_of(user);
    for (size_t index = 1; index < times.size(); ++index) {
      tied += times[index] == times[index - 1] ? 1 : 0;
    }
  }
  return tied;
}

}  // namespace hastu::data
