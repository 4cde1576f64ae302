// A thread that repeats a chore until it is destroyed.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <thread>

namespace hastu::serve {

class Periodic {
 public:
  // `chore` must not throw.
  Periodic(std::chrono::milliseconds interval, std::function<void()> chore)
      : thread_([interval, chore = std::move(chore), stopped = stop_.get_future()] {
          while (stopped.wait_for(interval) == std::future_status::timeout) chore();
        }) {}
  Periodic(const Periodic&) = delete;
  Periodic& operator=(const Periodic&) = delete;
  ~Periodic() { stop_.set_value(); }

 private:
  std::promise<void> stop_;
  std::jthread thread_;
};

}  // namespace hastu::serve
