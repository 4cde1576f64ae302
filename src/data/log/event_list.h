// Passes batches of events to an EventStore, so that a second thread looks up one batch's IDs while
// the caller reads the next ones.
#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <utility>

#include "data/log/event_store.h"

namespace hastu::data {

class EventList {
 public:
  explicit EventList(const ReadOptions& options) : store_(std::make_unique<EventStore>(options)) {}

  // Each batch waits for the one before, since IDs are numbered in the order in which they come.
  void add(EventBatch batch) {
    size_ += std::ssize(batch.times);
    wait(kMostPending - 1);
    const auto store = [store = store_.get()](EventBatch events, std::shared_future<void> before) {
      // Letting go of it keeps the batches from forming a chain in memory.
      if (before.valid()) std::exchange(before, {}).get();
      store->add(events);
    };
    std::shared_future<void> last = pending_.empty() ? std::shared_future<void>() : pending_.back();
    pending_.emplace_back(std::async(std::launch::async, store, std::move(batch), std::move(last)));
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
  // With some slack, neither thread stops whenever the other has a slow batch.
  static constexpr size_t kMostPending = 3;

  void wait(size_t most_left = 0) {
    for (; pending_.size() > most_left; pending_.pop_front()) pending_.front().get();
  }

  int64_t size_ = 0;
  std::unique_ptr<EventStore> store_;             // stays put if this moves
  std::deque<std::shared_future<void>> pending_;  // last, as its destructor waits for the threads
};

}  // namespace hastu::data
