#include "infer/cache/recent_users.h"

#include <algorithm>
#include <random>

#include "core/xxh3.h"

namespace hastu::infer {

// A batch adds a vector for each user, and may pass over as many slots at the ring's end. So it
// takes at most a margin of slots, behind the margin that is kept free for the next.
RecentUsers::RecentUsers(Arena& arena, int32_t capacity, int32_t batch, int width)
    : capacity_(capacity),
      margin_(2 * batch),
      seed_(std::random_device()()),
      vectors_(arena, capacity + 2 * margin_, width),
      by_slot_(vectors_.size()) {}

Fingerprint RecentUsers::fingerprint_of(const Query& query) const {
  Fingerprint sum{};
  if (capacity_ == 0) return sum;
  uint64_t seed = seed_;  // another for each column
  const auto add = [&](const auto& column) {
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(column.data(), std::span(column).size_bytes(), seed++);
    sum = {sum[0] + hash.low64, sum[1] + hash.high64};
  };
  for (const IndexedHistory* history : {&query.sequence.history, &query.latest}) {
    std::ranges::for_each(history->values, add);
    add(history->times);
  }
  return sum;
}

std::shared_ptr<UserSummary> RecentUsers::find(const std::string& owner,
                                               Fingerprint fingerprint) const {
  const auto found = slots_.find(owner);
  if (found == slots_.end() || by_slot_[found->second]->fingerprint != fingerprint) return nullptr;
  return by_slot_[found->second];
}

int32_t RecentUsers::add_vectors(int32_t count, const Tensor& rows,
                                 const int32_t* predicting_rows) {
  const int32_t size = vectors_.size();
  const int32_t skipped = next_ + count > size ? size - next_ : 0;
  for (int32_t step = 0; step < skipped + count; ++step) vacate((next_ + margin_ + step) % size);
  const int32_t first = (next_ + skipped) % size;
  vectors_.write(first, count, rows, predicting_rows);
  next_ = (first + count) % size;
  return first;
}

void RecentUsers::keep(std::shared_ptr<UserSummary> summary) {
  if (capacity_ == 0) return;
  erase(summary->owner);
  const int32_t slot = slots_[summary->owner] = summary->slot;
  by_slot_[slot] = std::move(summary);
}

void RecentUsers::erase(const std::string& owner) {
  if (const auto found = slots_.find(owner); found != slots_.end()) vacate(found->second);
}

void RecentUsers::clear() {
  while (!slots_.empty()) vacate(slots_.begin()->second);
}

void RecentUsers::vacate(int32_t slot) {
  if (const auto summary = std::move(by_slot_[slot])) slots_.erase(summary->owner);
}

}  // namespace hastu::infer
