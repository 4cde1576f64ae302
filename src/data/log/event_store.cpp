#include "data/log/event_store.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"

namespace hastu::data {
namespace {

constexpr size_t kUsersPerBucket = 1 << 14;
constexpr size_t kEventsPerChunk = 4096;

}  // namespace

void EventStore::add(const EventBatch& batch) {
  const size_t count = batch.times.size();
  if (count == 0) return;
  std::vector<std::string_view> ids(count);
  const auto indices_in = [&](IdMap& map, size_t first_field) {
    for (size_t row = 0, field = first_field; row < count; ++row, field += 2) {
      const size_t start = field == 0 ? 0 : batch.ends[field - 1];
      ids[row] = {batch.text.data() + start, batch.ends[field] - start};
    }
    std::vector<int32_t> indices(count);
    map.add_all(ids, indices);
    return indices;
  };
  const std::vector<int32_t> users = indices_in(users_, 0);
  const std::vector<int32_t> items = indices_in(items_, 1);

  buckets_.resize(users_.size() / kUsersPerBucket + 1);
  extra_columns_ = batch.extras.size() / count;
  for (size_t row = 0; row < count; ++row) {
    store({users[row], items[row], batch.times[row]},
          std::span(batch.extras).subspan(row * extra_columns_, extra_columns_));
  }
  size_ += std::ssize(batch.times);
}

void EventStore::store(Event event, std::span<const int32_t> extras) {
  std::vector<Chunk>& bucket = buckets_[event.user / kUsersPerBucket];
  if (bucket.empty() || bucket.back().events.size() == kEventsPerChunk) {
    bucket.emplace_back().events.reserve(kEventsPerChunk);
    bucket.back().extras.reserve(kEventsPerChunk * extras.size());
  }
  Chunk& chunk = bucket.back();
  chunk.events.push_back(event);
  chunk.extras.insert(chunk.extras.end(), extras.begin(), extras.end());
}

void EventStore::end_file() {
  files_with_user_.resize(users_.size());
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
  std::vector<int32_t> order(users_.size());
  std::iota(order.begin(), order.end(), 0);
  if (in_every_file)
    std::erase_if(order, [&](int32_t user) { return files_with_user_[user] < files_; });
  const auto is_number = [&](int32_t user) { return std::ranges::all_of(users_[user], is_digit); };
  if (std::ranges::all_of(order, is_number)) {
    std::ranges::sort(order, {},
                      [&](int32_t user) { return std::pair(users_[user].size(), users_[user]); });
  }

  IdMap kept;
  std::vector<int32_t> new_index(users_.size(), kNobody);
  for (const int32_t user : order) new_index[user] = kept.add(users_[user]);
  for_each_event([&](Event& event) { event.user = new_index[event.user]; });
  const int32_t left_out = users_.size() - kept.size();
  users_ = std::move(kept);
  return left_out;
}

// A counting sort, filled from the back so that the offsets serve as its cursors.
Interactions EventStore::group_by_user(Extras& extras) && {
  Interactions log{.user_ids = std::move(users_), .item_ids = std::move(items_)};
  log.offsets.assign(static_cast<size_t>(log.user_count()) + 1, 0);
  for_each_event([&](const Event& event) {
    if (event.user != kNobody) ++log.offsets[event.user];
  });
  std::partial_sum(log.offsets.begin(), log.offsets.end(), log.offsets.begin());

  log.items.resize(log.event_count());
  log.times.resize(log.event_count());
  extras.resize(extra_columns_);
  for (std::vector<int32_t>& column : extras) column.resize(log.event_count());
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
