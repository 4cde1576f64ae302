// The engine: a queue in front of one thread, which owns the users, the model and its cache.
//
//   any thread --submit--> queue --batch--> worker: users, translator, predictor --done-->
//   the watcher ---- loads a new checkpoint beside it, and queues the swap ----^
//
// So requests take effect in the order of their arrival, and only the queue, the status and a
// reload need locks.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/device.h"
#include "serve/batch_queue.h"
#include "serve/engine_status.h"
#include "serve/limits.h"
#include "serve/periodic.h"

namespace hastu::infer {
class Responder;
}

namespace hastu::serve {

struct Source;
class Users;

struct Outcome {
  Answer answer;
  std::exception_ptr error;  // a Refusal, or a failure; null for neither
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
  // which it must not hold up.
  void submit(Action action, Request request, Done done);
  Answer call(Action action, Request request);  // waits, and throws the outcome's error

  // If it throws, the old model goes on serving.
  void reload();

  bool durable() const { return !options_.state_folder.empty(); }
  EngineStatus status() const;

 private:
  struct Job {
    Action action;
    Request request;
    Done done;
    std::function<void()> task;  // instead of a request
  };
  class Batch;

  void work();
  void change_user(Job& job, Answer& answer);
  void swap_in(std::unique_ptr<infer::Responder>& model);
  void publish_status();
  void watch();
  void sync_users();

  const EngineOptions options_;
  const std::optional<Kernel> kernel_;  // none on the CPU
  const std::unique_ptr<const Source> source_;
  const Notify notify_;
  BatchQueue<Job> queue_;

  // The worker's.
  std::unique_ptr<Users> users_;
  std::unique_ptr<infer::Responder> model_;
  bool failing_ = false;

  std::mutex reloading_;
  std::string version_;  // the last that was tried

  mutable std::mutex status_mutex_;
  EngineStatus status_;

  std::jthread worker_;
  std::optional<Periodic> watcher_, syncer_;
};

}  // namespace hastu::serve
