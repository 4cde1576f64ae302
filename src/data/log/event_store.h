// Holds events that come in any order, and turns them into each user's history.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/log/id_column.h"
#include "data/log/interactions.h"

namespace hastu::data {

// Further values that go wherever their events go: [columns][events].
using Extras = std::vector<std::vector<int32_t>>;

// Events whose IDs are still as the file has them.
struct EventBatch {
  Batch rows;
  size_t user = 0;  // columns of `rows`
  size_t item = 0;
  std::vector<int64_t> times;
  std::vector<int32_t> extras;  // event by event; all events have as many
};

// Takes 16 bytes an event, and 28 while it groups them. An extra column adds 4, and then 8.
class EventStore {
 public:
  explicit EventStore(const ReadOptions& options) : users_(options), items_(options) {}

  void add(EventBatch& batch);
  // If it is called after each file, order_users() can tell who is in all.
  void end_file();

  int64_t size() const { return size_; }
  const IdColumn& users() const { return users_; }
  const IdColumn& items() const { return items_; }

  // NVIDIA's order of users: by number, if all are numbers. With `in_every_file`, users that a file
  // lacks are left out, and their count is returned; their items stay in the catalogue.
  int32_t order_users(bool in_every_file);

  // Each user's events in the order in which they were added.
  Interactions group_by_user(Extras& extras) &&;

 private:
  static constexpr int32_t kNobody = -1;  // the user of an event that is left out

  struct Event {
    int32_t user;
    int32_t item;
    int64_t time;
  };
  // The events of a range of users. Grouping a bucket at a time stays in the cache, and its chunks
  // let it grow without copying.
  struct Bucket {
    Event* last_chunk = nullptr;
    size_t size = 0;
    size_t ended = 0;  // the events of files that have ended
    std::vector<std::unique_ptr<Event[]>> chunks;
    std::vector<std::vector<int32_t>> extras;  // [chunks][events][columns]

    void add(Event event);
    void add_extras(std::span<const int32_t> values);  // of the first event that has none
    Event& operator[](size_t index) const;
    std::span<Event> chunk(size_t index) const;
  };

  void move_to_histories(Bucket bucket, Interactions& log, Extras& extras) const;

  IdColumn users_;
  IdColumn items_;
  std::vector<Bucket> buckets_;
  bool is_reordered_ = false;  // so that a bucket no longer has a range of users
  size_t extra_columns_ = 0;
  int32_t files_ = 0;                     // that have ended
  std::vector<int32_t> files_with_user_;  // how many, from the first and without a gap
  int64_t size_ = 0;
};

}  // namespace hastu::data
