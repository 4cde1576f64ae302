#include "core/stop_signals.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>

namespace hastu {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int> caught_signal{0};
std::atomic<Clock::time_point> first_caught_at{Clock::time_point()};
static_assert(decltype(first_caught_at)::is_always_lock_free, "a signal handler cannot lock");

void raise_unhandled(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_signal(int signal) {
  const Clock::time_point now = Clock::now();
  Clock::time_point first;
  if (first_caught_at.compare_exchange_strong(first, now)) {
    caught_signal = signal;
  } else if (now - first >= std::chrono::seconds(1)) {
    raise_unhandled(signal);
  }
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool stop_requested() {
  return caught_signal != 0;
}

void exit_by_caught_signal() {
  raise_unhandled(caught_signal);
  std::_Exit(128 + caught_signal);  // the first process of a container ignores its own signals
}

}  // namespace hastu
