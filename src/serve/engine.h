// The engine: a queue in front of one thread, which owns the model, its users and its cache.
//
//   any thread --> queue --batch--> worker: scores queries, checks and applies changes --done-->
//                  ^   ^                                      |
//                  |   +--- the committer: stores, reads back <--+
//                  +------- the watcher: loads a new model, and what the state adds to it
//
// So a change is in force from when it is durable, and only the queues, the status and a reload
// need locks.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/device.h"
#include "serve/batch_queue.h"
#include "serve/committer.h"
#include "serve/engine_status.h"
#include "serve/limits.h"
#include "serve/periodic.h"
#include "store/update_record.h"

namespace hastu::serve {

struct Source;
class LiveModel;

struct Outcome {
  Answer answer;
  std::exception_ptr error;  // a Refusal, or a failure; null for neither
};

struct Caller {
  Timeout timeout;                 // a request that would wait longer is refused at once
  std::function<bool()> has_left;  // if so, a query is not scored. It may be empty
};

class Engine {
 public:
  using Done = std::function<void(Outcome)>;
  using Notify = std::function<void(const std::string&)>;  // from any thread, for the operator

  // Of `device` it takes only the kind. Throws InputError and OutOfMemory.
  Engine(const Device& device, const Source& source, const EngineOptions& options,
         Notify notify = {});
  ~Engine();  // answers what is queued

  // `done` is called once: at once for a request that is refused, or else on the worker's thread,
  // which it must not hold up. A change is durable and in force by then.
  void submit(Action action, Request request, Done done, Caller caller = {});
  void submit(std::vector<state::ItemChange> items, Done done, Caller caller = {});

  // Whether a request would be admitted now, so that a caller can refuse it before parsing it.
  Admission admission(Timeout timeout) const { return queue_.admission(timeout); }

  // These wait, and throw the outcome's error.
  Answer call(Action action, Request request);
  Answer call(std::vector<state::ItemChange> items);

  // If it throws, the old model goes on serving.
  void reload();

  EngineStatus status() const;
  std::optional<store::UpdateRecord> last_update() const;  // of the run, as its folder now has it

 private:
  // On the worker's thread, it checks a request and says what is to be stored, or throws a Refusal.
  using Propose = std::function<std::vector<state::Change>(LiveModel&, Answer&)>;
  class Batch;
  struct Loaded;
  struct Job {  // a query, unless it has `propose` (a change) or `task`
    Action action{};
    Request request;
    Done done;
    Caller caller;
    Clock::time_point arrival;
    Propose propose;
    std::function<void(Batch&)> task;
  };

  void offer(Job job);
  void offer(Propose propose, Done done, Caller caller);
  void push(std::function<void(Batch&)> task);
  void work();

  // In changes.cpp.
  Propose proposal_for(Action action, Request request) const;
  static Propose proposal_for(std::vector<state::ItemChange> items);
  void start_change(Job& job);
  void check_room(size_t bytes) const;
  void receive(Committer::News news);
  void apply(Committer::News& news, Batch& batch);
  void note_erasures();

  // In reloading.cpp.
  Loaded load(state::Store& store);
  void swap_in(std::unique_ptr<LiveModel>& model);
  void retire(state::Store& store, const std::vector<int64_t>& learnt) const;
  void watch();

  void publish_status();

  const EngineOptions options_;
  const std::optional<Kernel> kernel_;  // none on the CPU
  const std::unique_ptr<const Source> source_;
  const std::string state_;  // its location
  const Notify notify_;
  BatchQueue<Job> queue_;
  std::atomic<bool> has_noted_erasures_ = false;

  // Only the worker's thread changes these.
  std::unique_ptr<LiveModel> model_;
  bool failing_ = false;
  size_t unstored_bytes_ = 0;  // of the changes that the committer has
  // While a model loads: the records that it may have missed.
  std::optional<std::vector<state::Record>> recent_;

  std::mutex reloading_;  // held throughout a reload; it guards the next two
  std::string version_;   // the last that was tried
  struct Retry {          // of a version that failed
    Clock::time_point when;
    Clock::duration pause;
    std::string reason;
  };
  std::optional<Retry> retry_;

  mutable std::mutex status_mutex_;
  EngineStatus status_;

  std::optional<Committer> committer_;
  std::jthread worker_;
  std::optional<Periodic> watcher_;
};

}  // namespace hastu::serve
