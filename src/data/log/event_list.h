// Passes events to an EventStore in batches, so that a second thread looks up one batch's IDs while
// the caller reads the next.
#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <span>
#include <string_view>

#include "data/log/event_store.h"

namespace hastu::data {

class EventList {
 public:
  // Every event has the same number of extras.
  void add(std::string_view user, std::string_view item, int64_t time,
           std::span<const int32_t> extras);
  void end_file();
  int64_t size() const { return size_; }

  EventStore finish() &&;

 private:
  EventBatch take_spare();  // waits for the other thread
  void flush();

  EventBatch batch_;
  int64_t size_ = 0;
  std::unique_ptr<EventStore> store_ = std::make_unique<EventStore>();  // stays put if this moves
  std::future<EventBatch> storing_;  // last, because its destructor waits for the thread
};

}  // namespace hastu::data
