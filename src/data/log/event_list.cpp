#include "data/log/event_list.h"

#include <utility>

namespace hastu::data {
namespace {

// Enough to outweigh the start of a thread. Long IDs end a batch sooner.
constexpr size_t kBatchEvents = 1 << 15;
constexpr size_t kBatchText = 4 << 20;

void clear(EventBatch& batch) {
  batch.text.clear();
  batch.ends.clear();
  batch.times.clear();
  batch.extras.clear();
}

}  // namespace

void EventList::add(std::string_view user, std::string_view item, int64_t time,
                    std::span<const int32_t> extras) {
  batch_.ends.push_back(batch_.text.append(user).size());
  batch_.ends.push_back(batch_.text.append(item).size());
  batch_.times.push_back(time);
  batch_.extras.insert(batch_.extras.end(), extras.begin(), extras.end());
  ++size_;
  if (batch_.times.size() < kBatchEvents && batch_.text.size() < kBatchText) return;

  EventBatch full = std::exchange(batch_, take_spare());
  storing_ =
      std::async(std::launch::async, [store = store_.get(), full = std::move(full)]() mutable {
        store->add(full);
        clear(full);
        return std::move(full);
      });
}

void EventList::end_file() {
  flush();
  store_->end_file();
}

EventStore EventList::finish() && {
  flush();
  return std::move(*store_);
}

EventBatch EventList::take_spare() {
  return storing_.valid() ? storing_.get() : EventBatch();
}

void EventList::flush() {
  store_->add(std::exchange(batch_, take_spare()));
}

}  // namespace hastu::data
