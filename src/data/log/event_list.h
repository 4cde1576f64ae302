// Passes batches of events to an EventStore, so that a second thread looks up one batch's IDs while
// the caller reads the next.
#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <utility>

#include "data/log/event_store.h"

namespace hastu::data {

class EventList {
 public:
  explicit EventList(const ReadOptions& options) : store_(std::make_unique<EventStore>(options)) {}

  void add(EventBatch batch) {
    size_ += std::ssize(batch.times);
    wait();
    storing_ = std::async(
        std::launch::async,
        [store = store_.get(), batch = std::move(batch)]() mutable { store->add(batch); });
  }

  void end_file() {
    wait();
    store_->end_file();
  }

  int64_t size() const { return size_; }

  EventStore finish() && {
    wait();
    return std::move(*store_);
  }

 private:
  void wait() {
    if (storing_.valid()) storing_.get();
  }

  int64_t size_ = 0;
  std::unique_ptr<EventStore> store_;  // stays put if this moves
  std::future<void> storing_;          // last, because its destructor waits for the thread
};

}  // namespace hastu::data
