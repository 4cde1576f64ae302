// A bounded queue that many threads fill, and one empties a batch at a time.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

namespace hastu::serve {

struct Batching {
  size_t max_batch;
  std::chrono::microseconds max_wait;  // for a batch to fill, from its oldest job's arrival
  size_t max_queue;
};

template <class Job>
class BatchQueue {
 public:
  explicit BatchQueue(const Batching& batching) : batching_(batching) {}

  // False if the queue is full. A `vital` job gets in even so.
  bool push(Job job, bool vital = false) {
    std::unique_lock lock(mutex_);
    if (waiting_.size() >= batching_.max_queue && !vital) return false;
    waiting_.push_back({std::move(job), Clock::now()});
    const bool wakes = waiting_.size() == 1 || is_ready();
    lock.unlock();
    if (wakes) changed_.notify_one();
    return true;
  }

  // In the order of their arrival. None only once the queue is closed and empty.
  std::vector<Job> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !waiting_.empty() || closed_; });
    if (!waiting_.empty() && batching_.max_wait.count() > 0) {
      changed_.wait_until(lock, waiting_.front().arrival + batching_.max_wait,
                          [&] { return is_ready(); });
    }
    std::vector<Job> batch(std::min(waiting_.size(), batching_.max_batch));
    for (Job& job : batch) {
      job = std::move(waiting_.front().job);
      waiting_.pop_front();
    }
    return batch;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return waiting_.size();
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Waiting {
    Job job;
    Clock::time_point arrival;
  };

  bool is_ready() const { return closed_ || waiting_.size() >= batching_.max_batch; }

  Batching batching_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Waiting> waiting_;
  bool closed_ = false;
};

}  // namespace hastu::serve
