#include "data/log/event_store.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "data/log/huge_pages.h"

namespace hastu::data {
namespace {

constexpr size_t kUsersPerBucket = 1 << 14;
constexpr size_t kEventsPerChunk = 4096;

}  // namespace

void EventStore::add(EventBatch& batch) {
  const size_t count = batch.times.size();
  if (count == 0) return;
  const std::vector<int32_t> users = users_.add(batch.rows, batch.user);
  const std::vector<int32_t> items = items_.add(batch.rows, batch.item);

  buckets_.resize(users_.ids.size() / kUsersPerBucket + 1);
  extra_columns_ = batch.extras.size() / count;
  for (size_t row = 0; row < count; ++row) {
    Chunk& chunk = chunk_for(users[row]);
    Event& event = chunk.events.emplace_back();
    event.user = users[row];
    event.item = items[row];
    event.time = batch.times[row];
    for (size_t column = 0; column < extra_columns_; ++column) {
      chunk.extras.push_back(batch.extras[row * extra_columns_ + column]);
    }
  }
  size_ += std::ssize(batch.times);
}

inline EventStore::Chunk& EventStore::chunk_for(int32_t user) {
  std::vector<Chunk>& bucket = buckets_[user / kUsersPerBucket];
  if (bucket.empty() || bucket.back().events.size() == kEventsPerChunk) {
    bucket.emplace_back().events.reserve(kEventsPerChunk);
    bucket.back().extras.reserve(kEventsPerChunk * extra_columns_);
  }
  return bucket.back();
}

void EventStore::end_file() {
  files_with_user_.resize(users_.ids.size());
  for (std::vector<Chunk>& bucket : buckets_) {
    for (Chunk& chunk : bucket) {
      for (; chunk.ended < chunk.events.size(); ++chunk.ended) {
        int32_t& files = files_with_user_[chunk.events[chunk.ended].user];
        if (files == files_) ++files;
      }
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
  for_each_event([&](Event& event) { event.user = new_index[event.user]; });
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
  for (const std::vector<Chunk>& bucket : buckets_) {
    for (const Chunk& chunk : bucket) {
      for (const Event& event : chunk.events) {
        if (event.user != kNobody) ++log.offsets[event.user];
      }
    }
  }
  std::partial_sum(log.offsets.begin(), log.offsets.end(), log.offsets.begin());

  resize_in_huge_pages(log.items, log.event_count());
  resize_in_huge_pages(log.times, log.event_count());
  extras.resize(extra_columns_);
  for (std::vector<int32_t>& column : extras) resize_in_huge_pages(column, log.event_count());
#pragma omp parallel for schedule(dynamic) if (in_parallel)
  for (std::vector<Chunk>& bucket : buckets_) {
    for (; !bucket.empty(); bucket.pop_back()) {
      const Chunk& chunk = bucket.back();
      for (size_t row = chunk.events.size(); row-- > 0;) {
        const Event& event = chunk.events[row];
        if (event.user == kNobody) continue;
        const int64_t place = --log.offsets[event.user];
        log.items[place] = event.item;
        log.times[place] = event.time;
        for (size_t column = 0; column < extra_columns_; ++column) {
          extras[column][place] = chunk.extras[row * extra_columns_ + column];
        }
      }
    }
  }
  return log;
}

}  // namespace hastu::data
