// A state: the ordered log of the changes that servers were given since a run was trained. Any
// number of processes may append to one and read it at once. docs/state.md describes it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "state/change.h"
#include "state/position.h"

namespace hastu::state {

struct Record {
  int64_t sequence = 0;
  Change change;
};

// The store cannot be reached or written to at present. Damage is an InputError.
class Unavailable : public Error {
 public:
  using Error::Error;
};

// For one thread at a time. Once it has seen a state, it throws Unavailable if that is deleted,
// replaced, or loses its latest changes.
class Store {
 public:
  explicit Store(std::string name) : name_(std::move(name)) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  const std::string& name() const { return name_; }  // its location, without a password

  // All or none of them, which are durable once it returns. If it throws they are not stored,
  // unless the failure came just as they were.
  virtual void append(std::span<const Entry> entries) = 0;

  // Passes on, in order, the records after number `after` that have not been replaced or retired.
  // Returns the position that it has read up to, which was the end at some moment of the call.
  Position read(int64_t after, const std::function<void(Record)>& take);

  // Removes these records, if they are still there.
  void retire(std::span<const int64_t> sequences);

  // Takes over another store's position, so that a loss since then is noticed.
  void expect(const Position& seen) { seen_ = seen; }

  // Looks for the damage that read() cannot see, such as a missing record. It reads everything.
  virtual void verify() {}

 protected:
  static constexpr int64_t kPageRecords = 512;

  struct Page {
    Position end;                                         // of the whole state
    std::vector<std::pair<int64_t, std::string>> bodies;  // the first kPageRecords, by sequence
  };

  virtual Page read_page(int64_t after) = 0;
  virtual void remove(std::span<const int64_t> sequences) = 0;

  // Throws Unavailable unless `end` goes on from the position last seen, which it replaces.
  void check_continues(const Position& end);
  const Position& seen() const { return seen_; }
  static std::string new_state_id();

 private:
  std::string name_;
  Position seen_;
};

bool is_redis(std::string_view location);

// `location` is a folder or a redis:// URL. It is not touched before the first call, and a folder
// that is not there is an empty state until the first append.
std::unique_ptr<Store> open_store(const std::string& location);

}  // namespace hastu::state
