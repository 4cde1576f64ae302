// A bounded queue that many producers fill, and one consumer empties a batch at a time. It sheds
// load: from the time between takes it estimates what a job costs, and so can refuse one at once
// rather than serve it too late.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

namespace hastu::serve {

using Clock = std::chrono::steady_clock;
using Timeout = std::optional<Clock::duration>;  // none for no limit

struct Batching {
  size_t max_batch;
  std::chrono::microseconds max_wait;  // for a batch to fill, from its oldest job's arrival
  size_t max_queue;
};

enum class Admission { kAdmitted, kFull, kTooLate };

inline const char* reason_for(Admission refused) {
  return refused == Admission::kFull
             ? "the queue is full; try again"
             : "the server is overloaded, and would answer too late; try again";
}

template <class Job>
class BatchQueue {
 public:
  explicit BatchQueue(const Batching& batching) : batching_(batching) {}

  // It moves from `job` only if it admits it. A job with none waiting before it is never too late.
  Admission offer(Job& job, Timeout timeout) {
    const Clock::time_point now = Clock::now();
    std::unique_lock lock(mutex_);
    const Admission admission = admission_at(now, timeout);
    if (admission == Admission::kAdmitted) add(std::move(job), now, lock);
    return admission;
  }

  // What offer() would say now. It reserves nothing, so offer() may still refuse.
  Admission admission(Timeout timeout) const {
    const std::scoped_lock lock(mutex_);
    return admission_at(Clock::now(), timeout);
  }

  // Admits the job however full the queue is, and even once it is closed.
  void push(Job job) {
    std::unique_lock lock(mutex_);
    add(std::move(job), Clock::now(), lock);
  }

  // Waits for a batch, oldest job first. It is empty only once the queue is closed and empty, or
  // after `timeout`.
  std::vector<Job> take(Timeout timeout = std::nullopt) {
    std::unique_lock lock(mutex_);
    learn_cost();
    const auto can_return = [&] { return !waiting_.empty() || closed_; };
    if (timeout) {
      changed_.wait_for(lock, *timeout, can_return);
    } else {
      changed_.wait(lock, can_return);
    }
    if (!waiting_.empty() && batching_.max_wait.count() > 0) {
      changed_.wait_until(lock, waiting_.front().arrival + batching_.max_wait,
                          [&] { return is_ready(); });
    }
    taken_ = std::min(waiting_.size(), batching_.max_batch);
    taken_at_ = Clock::now();
    std::vector<Job> batch;
    batch.reserve(taken_);
    for (; batch.size() < taken_; waiting_.pop_front()) {
      batch.push_back(std::move(waiting_.front().job));
    }
    return batch;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  bool is_done() const {
    const std::scoped_lock lock(mutex_);
    return closed_ && waiting_.empty();
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return waiting_.size();
  }

 private:
  using Seconds = std::chrono::duration<double>;
  static constexpr double kDecay = 0.8;  // per batch, of the moving average of a job's cost

  struct Waiting {
    Job job;
    Clock::time_point arrival;
  };

  Admission admission_at(Clock::time_point now, Timeout timeout) const {
    if (waiting_.size() >= batching_.max_queue) return Admission::kFull;
    const bool is_late = timeout && !waiting_.empty() && expected_wait(now) > *timeout;
    return is_late ? Admission::kTooLate : Admission::kAdmitted;
  }

  void add(Job job, Clock::time_point now, std::unique_lock<std::mutex>& lock) {
    waiting_.push_back({std::move(job), now});
    const bool wakes = waiting_.size() == 1 || (batching_.max_wait.count() > 0 && is_ready());
    lock.unlock();
    if (wakes) changed_.notify_one();
  }

  bool is_ready() const { return closed_ || waiting_.size() >= batching_.max_batch; }

  void learn_cost() {
    if (taken_ == 0) return;
    recent_time_ = kDecay * recent_time_ + (Clock::now() - taken_at_);
    recent_jobs_ = kDecay * recent_jobs_ + static_cast<double>(taken_);
    taken_ = 0;
  }

  // Until the jobs that are here are done. If the consumer is stuck, the oldest job's age shows it.
  Seconds expected_wait(Clock::time_point now) const {
    const Seconds cost = recent_time_ / std::max(recent_jobs_, 1.0);
    const Seconds left = std::max<Seconds>(Seconds(0), cost * taken_ - (now - taken_at_));
    const Seconds oldest = now - waiting_.front().arrival - batching_.max_wait;
    return std::max(left + cost * waiting_.size(), oldest);
  }

  Batching batching_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Waiting> waiting_;
  bool closed_ = false;

  size_t taken_ = 0;  // jobs that the consumer is working on
  Clock::time_point taken_at_;
  Seconds recent_time_{0};
  double recent_jobs_ = 0;
};

}  // namespace hastu::serve
