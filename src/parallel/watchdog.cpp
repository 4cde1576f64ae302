#include "parallel/watchdog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "mpi/plugin.h"

namespace hastu::parallel {
namespace {

using namespace std::chrono_literals;
using Answer = Watchdog::Answer;

constexpr auto kPollInterval = 50ms;
constexpr auto kTimeToAnswer = 2s;
constexpr int kRollCall = 100;  // the other words are Answers

}  // namespace

Watchdog::Watchdog(std::unique_ptr<mpi::Group> ranks, double timeout_seconds, Alarm alarm,
                   Failure failure)
    : ranks_(std::move(ranks)),
      timeout_(timeout_seconds),
      alarm_(std::move(alarm)),
      failure_(std::move(failure)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Watchdog::~Watchdog() = default;

std::shared_ptr<void> Watchdog::watch(Probe probe) {
  const std::lock_guard lock(probes_mutex_);
  const auto place = probes_.insert(probes_.end(), std::move(probe));
  return {nullptr, [this, place](void*) {
            const std::lock_guard later_lock(probes_mutex_);
            probes_.erase(place);
          }};
}

bool Watchdog::waiting() {
  const std::lock_guard lock(probes_mutex_);
  return waits_ > 0 ||
         std::ranges::any_of(probes_, [](const Probe& probe) { return probe.is_waiting(); });
}

void Watchdog::check_probes() {
  const std::lock_guard lock(probes_mutex_);
  for (const Probe& probe : probes_) probe.check();
}

void Watchdog::run(const std::stop_token& stop) {
  std::vector<Answer> answers;  // empty unless this rank is calling the roll
  Clock::time_point called_at, quiet_until;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kPollInterval)) {
    try {
      check_probes();
    } catch (const std::exception& error) {
      return failure_(error.what());
    }
    const Clock::time_point now = Clock::now();
    while (const std::optional<mpi::Signal> signal = ranks_->take_signal()) {
      if (signal->word != kRollCall) {
        if (!answers.empty()) answers[signal->rank] = static_cast<Answer>(signal->word);
        continue;
      }
      const Answer own = waiting() ? Answer::kWaiting : Answer::kBusy;
      ranks_->send_signal({signal->rank, static_cast<int>(own)});
      // One report is enough: the earliest caller's, or the lowest one's.
      if (answers.empty() || signal->rank < ranks_->rank()) {
        answers.clear();
        quiet_until = now + 2 * kTimeToAnswer;
      }
    }

    if (now < quiet_until || now - last_call_.load() < timeout_ || !waiting()) {
      answers.clear();
    } else if (answers.empty()) {
      called_at = now;
      answers.assign(ranks_->size(), Answer::kNone);
      for (int other = 0; other < ranks_->size(); ++other) ranks_->send_signal({other, kRollCall});
    } else if (now - called_at > kTimeToAnswer || std::ranges::count(answers, Answer::kNone) == 0) {
      return alarm_(answers);
    }
  }
}

std::string culprits_of(const std::vector<Answer>& answers, const std::vector<std::string>& hosts) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> clauses;
  size_t unnamed = 0;
  for (const Answer kind : {Answer::kNone, Answer::kBusy}) {
    for (size_t rank = 0; rank < answers.size(); ++rank) {
      if (answers[rank] != kind) continue;
      if (clauses.size() == kMostNamed) {
        ++unnamed;
        continue;
      }
      clauses.push_back(fmt::format(
          "rank {}{} {}", rank, hosts.empty() ? "" : " on " + hosts[rank],
          kind == Answer::kNone ? "does not answer" : "is still busy with work of its own"));
    }
  }
  if (clauses.empty()) return "all ranks are waiting, so a GPU or the network has failed";
  if (unnamed > 0) clauses.push_back(fmt::format("{} more ranks are late", unnamed));
  return fmt::format("{}", fmt::join(clauses, "; "));
}

}  // namespace hastu::parallel
