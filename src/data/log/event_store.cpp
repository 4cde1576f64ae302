#include "data/log/event_store.h"

#include <algorithm>
#include <array>
#include <future>
#include <numeric>
#include <utility>

#include "core/text.h"
#include "data/log/huge_pages.h"

namespace hastu::data {
namespace {

constexpr size_t kUsersPerBucket = 1 << 12;
constexpr size_t kEventsPerChunk = 1024;

}  // namespace

inline void EventStore::Bucket::add(Event event) {
  const size_t place = size++ % kEventsPerChunk;
  if (place == 0) {
    last_chunk =
        chunks.emplace_back(std::make_unique_for_overwrite<Event[]>(kEventsPerChunk)).get();
  }
  last_chunk[place] = event;
}

void EventStore::Bucket::add_extras(std::span<const int32_t> values) {
  const size_t full = kEventsPerChunk * values.size();
  if (extras.empty() || extras.back().size() == full) extras.emplace_back().reserve(full);
  for (const int32_t value : values) extras.back().push_back(value);
}

EventStore::Event& EventStore::Bucket::operator[](size_t index) const {
  return chunks[index / kEventsPerChunk][index % kEventsPerChunk];
}

std::span<EventStore::Event> EventStore::Bucket::chunk(size_t index) const {
  return {chunks[index].get(), std::min(kEventsPerChunk, size - index * kEventsPerChunk)};
}

void EventStore::add(EventBatch& batch) {
  const size_t count = batch.times.size();
  if (count == 0) return;
  const std::vector<int32_t> users = users_.add(batch.rows, batch.user);
  const std::vector<int32_t> items = items_.add(batch.rows, batch.item);

  buckets_.resize(users_.ids.size() / kUsersPerBucket + 1);
  extra_columns_ = batch.extras.size() / count;
  const std::span<Bucket> buckets = buckets_;
  const std::span<const int64_t> times = batch.times;
  for (size_t row = 0; row < count; ++row) {
    buckets[users[row] / kUsersPerBucket].add({users[row], items[row], times[row]});
  }
  for (size_t row = 0; row < count && extra_columns_ > 0; ++row) {
    buckets[users[row] / kUsersPerBucket].add_extras(
        std::span(batch.extras).subspan(row * extra_columns_, extra_columns_));
  }
  size_ += std::ssize(times);
}

void EventStore::end_file() {
  files_with_user_.resize(users_.ids.size());
  for (Bucket& bucket : buckets_) {
    for (; bucket.ended < bucket.size; ++bucket.ended) {
      int32_t& files = files_with_user_[bucket[bucket.ended].user];
      if (files == files_) ++files;
    }
  }
  ++files_;
}

int32_t EventStore::order_users(bool in_every_file) {
  std::vector<int32_t> order(users_.ids.size());
  std::iota(order.begin(), order.end(), 0);
  if (in_every_file)
    std::erase_if(order, [&](int32_t user) { return files_with_user_[user] < files_; });
  const auto is_number = [&](int32_t user) {
    return std::ranges::all_of(users_.ids[user], is_digit);
  };
  if (std::ranges::all_of(order, is_number)) {
    std::ranges::sort(order, {}, [&](int32_t user) {
      return std::pair(users_.ids[user].size(), users_.ids[user]);
    });
  }

  IdMap kept;
  std::vector<int32_t> new_index(users_.ids.size(), kNobody);
  for (const int32_t user : order) new_index[user] = kept.add(users_.ids[user]);
  for (const Bucket& bucket : buckets_) {
    for (size_t index = 0; index < bucket.size; ++index) {
      bucket[index].user = new_index[bucket[index].user];
    }
  }
  const int32_t left_out = users_.ids.size() - kept.size();
  users_.ids = std::move(kept);
  is_reordered_ = true;
  return left_out;
}

// A counting sort, filled from the back so that the offsets serve as its cursors.
Interactions EventStore::group_by_user(Extras& extras) && {
  Interactions log{.user_ids = std::move(users_.ids), .item_ids = std::move(items_.ids)};
  log.offsets.assign(static_cast<size_t>(log.user_count()) + 1, 0);
  const bool in_parallel = !is_reordered_ && buckets_.size() > 1;
#pragma omp parallel for schedule(dynamic) if (in_parallel)
  for (const Bucket& bucket : buckets_) {
    for (size_t index = 0; index < bucket.chunks.size(); ++index) {
      for (const Event& event : bucket.chunk(index)) {
        if (event.user != kNobody) ++log.offsets[event.user];
      }
    }
  }
  std::partial_sum(log.offsets.begin(), log.offsets.end(), log.offsets.begin());

  // Clearing fresh memory takes about as long as filling it, so two threads share that too.
  std::future<void> times =
      std::async(std::launch::async, [&] { resize_in_huge_pages(log.times, log.event_count()); });
  resize_in_huge_pages(log.items, log.event_count());
  extras.resize(extra_columns_);
  for (std::vector<int32_t>& column : extras) resize_in_huge_pages(column, log.event_count());
  times.get();
#pragma omp parallel for schedule(dynamic) if (in_parallel)
  for (Bucket& bucket : buckets_) move_to_histories(std::move(bucket), log, extras);
  return log;
}

// A chunk's places are found in a loop of their own, so that no store waits for a cursor.
void EventStore::move_to_histories(Bucket bucket, Interactions& log, Extras& extras) const {
  std::array<int64_t, kEventsPerChunk> places{};
  for (size_t index = bucket.chunks.size(); index-- > 0;) {
    const std::span<const Event> events = bucket.chunk(index);
    for (size_t row = events.size(); row-- > 0;) {
      if (events[row].user != kNobody) places[row] = --log.offsets[events[row].user];
    }
    for (size_t row = 0; row < events.size(); ++row) {
      if (events[row].user == kNobody) continue;
      log.items[places[row]] = events[row].item;
      log.times[places[row]] = events[row].time;
      for (size_t column = 0; column < extra_columns_; ++column) {
        extras[column][places[row]] = bucket.extras[index][row * extra_columns_ + column];
      }
    }
  }
}

}  // namespace hastu::data
