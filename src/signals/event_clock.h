// The current event time, robust to outliers. It moves only as far as all but one of the latest few
// users' times agree. So a stray time does not move it, and if several do, it comes back.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace hastu::signals {

class EventClock {
 public:
  // It never goes back before `start`, so that old events can be posted in bulk.
  explicit EventClock(int64_t start) : start_(start), now_(start) {
    witnesses_.fill({.time = start});
  }

  int64_t now() const { return now_; }

  // Returns the seconds that have passed. `user` is any number that tells users apart.
  double advance(uint64_t user, int64_t time) {
    const auto own =
        std::ranges::find(witnesses_.begin(), witnesses_.end() - 1, user, &Witness::user);
    std::shift_right(witnesses_.begin(), own + 1, 1);
    witnesses_.front() = {user, std::max(time, start_)};
    std::array<int64_t, kWitnesses> times{};
    std::ranges::transform(witnesses_, times.begin(), &Witness::time);
    std::ranges::sort(times);
    const auto before = static_cast<double>(now_);
    now_ = std::clamp(now_, times[1], times[kWitnesses - 2]);
    return std::max(static_cast<double>(now_) - before, 0.0);
  }

  bool operator==(const EventClock&) const = default;

 private:
  static constexpr int kWitnesses = 8;

  struct Witness {
    uint64_t user = UINT64_MAX;
    int64_t time = 0;

    bool operator==(const Witness&) const = default;
  };

  int64_t start_, now_;
  std::array<Witness, kWitnesses> witnesses_;  // the latest first
};

}  // namespace hastu::signals
