// Finds out which rank a job is waiting for.
//
// Each rank has a thread that sleeps nearly always. When its rank has waited too long for the
// others, it calls the roll, and their threads say whether they are waiting too. Those that are
// not, or that give no answer, are the ones that hold up the job.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace hastu::mpi {
class Group;
}

namespace hastu::parallel {

class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Answer { kNone, kBusy, kWaiting };
  using Alarm = std::function<void(const std::vector<Answer>& by_rank)>;
  using Failure = std::function<void(const std::string& cause)>;

  // Of work that the rank does not wait for itself, such as a GPU's queue.
  struct Probe {
    std::function<bool()> is_waiting;
    std::function<void()> check;  // called many times a second; it throws if the work has failed
  };

  // `ranks` is all of them, in a group for this use alone. The last two are called on the thread.
  Watchdog(std::unique_ptr<mpi::Group> ranks, double timeout_seconds, Alarm alarm, Failure failure);
  ~Watchdog();

  // While one exists, this rank is waiting for others.
  class Wait {
   public:
    explicit Wait(Watchdog& watchdog) : watchdog_(watchdog) {
      watchdog.last_call_ = Clock::now();
      ++watchdog.waits_;
    }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { --watchdog_.waits_; }

   private:
    Watchdog& watchdog_;
  };

  // Until the result is dropped.
  std::shared_ptr<void> watch(Probe probe);

 private:
  void run(const std::stop_token& stop);
  bool waiting();
  void check_probes();

  std::unique_ptr<mpi::Group> ranks_;
  std::chrono::duration<double> timeout_;
  Alarm alarm_;
  Failure failure_;
  std::atomic<Clock::time_point> last_call_ = Clock::now();
  std::atomic<int> waits_ = 0;
  std::mutex probes_mutex_;
  std::list<Probe> probes_;
  std::jthread thread_;
};

// "rank 2 on node7 does not answer", and so on. `hosts` is by rank, or empty if not yet known.
std::string culprits_of(const std::vector<Watchdog::Answer>& answers,
                        const std::vector<std::string>& hosts);

}  // namespace hastu::parallel
