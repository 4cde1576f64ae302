#include "serve/engine.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <future>

#include "core/text.h"
#include "serve/engine_parts.h"
#include "serve/source.h"
#include "state/run_state.h"

namespace hastu::serve {
namespace {

constexpr int kLargestBatch = 1024;
// Asking whether a caller has left is a system call, which a short wait is not worth.
constexpr std::chrono::milliseconds kLeastWaitToAsk(20);

constexpr size_t kLeastJobsForThreads = 32;  // a smaller batch is translated on one thread

const EngineOptions& checked(const EngineOptions& options) {
  const auto require = [](const char* name, int value, int least, int most) {
    if (value >= least && value <= most) return;
    throw InputError(fmt::format("{} must be from {} to {}, got {}", name, least, most, value));
  };
  require("the largest batch", options.max_batch, 1, kLargestBatch);
  require("the longest wait, in microseconds,", options.max_wait_microseconds, 0, 10'000'000);
  require("the length of the queue", options.max_queue, 1, 1 << 20);
  require("the time between reloads, in milliseconds,", options.reload_milliseconds, 0, INT32_MAX);
  require("the number of recent users", options.recent_users, 0, 1 << 24);
  require("the breadth", options.breadth, 0, kMaxTop);
  if (options.index != "exact" && options.index != "hnsw") {
    throw InputError("{} must be exact or hnsw, got {}", option("index"), cite(options.index));
  }
  return options;
}

std::exception_ptr busy(const char* reason) {
  return std::make_exception_ptr(Refusal("", reason, Refusal::Kind::kBusy));
}

template <class Start>
Answer answer_of(Start start) {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> future = promise->get_future();
  start([promise](Outcome outcome) { promise->set_value(std::move(outcome)); });
  Outcome outcome = future.get();
  if (outcome.error) std::rethrow_exception(outcome.error);
  return std::move(outcome.answer);
}

}  // namespace

std::exception_ptr refusal_for(Admission admission) {
  return busy(reason_for(admission));
}

void Engine::Batch::add(Job& job) {
  if (job.caller.has_left && Clock::now() - job.arrival > kLeastWaitToAsk &&
      job.caller.has_left()) {
    jobs_.push_back({&job, {.error = busy("the client has closed its connection")}});
    return;
  }
  jobs_.emplace_back(&job, Outcome());
}

void Engine::Batch::translate() {
  queries_.resize(jobs_.size());
#pragma omp parallel for schedule(dynamic, 4) if (jobs_.size() >= kLeastJobsForThreads)
  for (size_t index = 0; index < jobs_.size(); ++index) {
    const Job& job = *jobs_[index].first;
    Outcome& outcome = jobs_[index].second;
    if (outcome.error) continue;
    outcome.error = error_of([&] {
      queries_[index] = engine_.model_->query_for(job.action, job.request, outcome.answer);
    });
  }
  for (size_t index = 0; index < jobs_.size(); ++index) {
    if (jobs_[index].second.error) continue;
    if (job_of_query_.size() < index) queries_[job_of_query_.size()] = std::move(queries_[index]);
    job_of_query_.push_back(index);
  }
  queries_.resize(job_of_query_.size());
}

// The threads also free the queries.
void Engine::Batch::complete(std::span<infer::Scores> scores) {
  const infer::Translator& translator = engine_.model_->responder().translator();
#pragma omp parallel for schedule(dynamic, 4) if (scores.size() >= kLeastJobsForThreads)
  for (size_t query = 0; query < scores.size(); ++query) {
    const Job& job = *jobs_[job_of_query_[query]].first;
    Outcome& outcome = jobs_[job_of_query_[query]].second;
    outcome.error = error_of([&] {
      translator.complete(job.action, job.request, std::move(scores[query]), outcome.answer);
    });
    queries_[query] = {};
  }
}

void Engine::Batch::finish() {
  if (jobs_.empty()) return;
  translate();
  std::vector<infer::Scores> scores;
  const std::exception_ptr failure =
      error_of([&] { scores = engine_.model_->responder().score(queries_); });
  for (const size_t index : job_of_query_) jobs_[index].second.error = failure;
  complete(scores);
  if (!queries_.empty()) engine_.failing_ = failure != nullptr;
  engine_.publish_status();
  for (auto& [job, outcome] : jobs_) job->done(std::move(outcome));
  jobs_.clear();
  queries_.clear();
  job_of_query_.clear();
}

Engine::Engine(const Device& device, const Source& source, const EngineOptions& options,
               Notify notify)
    : options_(checked(options)),
      kernel_(device.is_cuda() ? std::optional(device.kernel()) : std::nullopt),
      source_(std::make_unique<const Source>(source)),
      state_(state::location_for(source.folder, options.state_folder)),
      notify_(notify ? std::move(notify) : [](const std::string&) {}),
      queue_({.max_batch = static_cast<size_t>(options.max_batch),
              .max_wait = std::chrono::microseconds(options.max_wait_microseconds),
              .max_queue = static_cast<size_t>(options.max_queue)}) {
  std::unique_ptr<state::Store> store = state::open_store(state_);
  status_.state = store->name();
  Loaded first = load(*store);
  store->verify();
  // On a new thread, which is on the worker's GPU: see load().
  std::async(std::launch::async, [&] { swap_in(first.model); }).get();
  retire(*store, first.learnt);
  committer_.emplace(std::move(store), first.end, options.max_queue,
                     [this](Committer::News news) { receive(std::move(news)); });
  worker_ = std::jthread([this] { work(); });
  if (options.reload_milliseconds > 0) {
    watcher_.emplace(std::chrono::milliseconds(options.reload_milliseconds), [this] { watch(); });
  }
}

Engine::~Engine() {
  watcher_.reset();  // it may be waiting for the worker
  queue_.close();
  worker_.join();
  committer_.reset();
  std::jthread([this] { work(); }).join();  // applies and answers what the committer stored last
}

void Engine::submit(Action action, Request request, Done done, Caller caller) {
  const std::exception_ptr refusal = error_of([&] {
    check_limits(action, request);
    infer::check_request(action, request);
  });
  if (refusal) return done({.error = refusal});
  if (action == Action::kAddEvents || action == Action::kEraseUser) {
    return offer(proposal_for(action, std::move(request)), std::move(done), std::move(caller));
  }
  offer({action, std::move(request), std::move(done), std::move(caller), Clock::now()});
}

void Engine::submit(std::vector<state::ItemChange> items, Done done, Caller caller) {
  const std::exception_ptr refusal = error_of([&] { check_limits(items); });
  if (refusal) return done({.error = refusal});
  offer(proposal_for(std::move(items)), std::move(done), std::move(caller));
}

Answer Engine::call(Action action, Request request) {
  return answer_of([&](Done done) { submit(action, std::move(request), std::move(done)); });
}

Answer Engine::call(std::vector<state::ItemChange> items) {
  return answer_of([&](Done done) { submit(std::move(items), std::move(done)); });
}

std::optional<store::UpdateRecord> Engine::last_update() const {
  return source_->folder.empty() ? std::nullopt : store::last_update(source_->folder);
}

EngineStatus Engine::status() const {
  const std::scoped_lock lock(status_mutex_);
  EngineStatus status = status_;
  status.queued = static_cast<int64_t>(queue_.size());
  return status;
}

void Engine::offer(Job job) {
  const Admission admission = queue_.offer(job, job.caller.timeout);
  if (admission != Admission::kAdmitted) job.done({.error = refusal_for(admission)});
}

void Engine::offer(Propose propose, Done done, Caller caller) {
  offer({.done = std::move(done), .caller = std::move(caller), .propose = std::move(propose)});
}

void Engine::push(std::function<void(Batch&)> task) {
  Job job;
  job.task = std::move(task);
  queue_.push(std::move(job));
}

void Engine::work() {
  // Beside a GPU the worker's threads only translate requests and read the counted signals, and
  // often wait for each other. So they leave half the cores to the connections, and are seldom
  // preempted.
  if (kernel_) omp_set_num_threads(std::clamp(omp_get_num_procs() / 2, 1, omp_get_max_threads()));
  Batch batch(*this);
  for (std::vector<Job> jobs; !(jobs = queue_.take()).empty();) {
    for (Job& job : jobs) {
      if (job.task) {
        job.task(batch);
      } else if (job.propose) {
        start_change(job);
      } else {
        batch.add(job);
      }
    }
    batch.finish();
  }
}

void Engine::publish_status() {
  infer::Predictor& predictor = model_->responder().predictor();
  const std::scoped_lock lock(status_mutex_);
  status_.totals += predictor.take_totals();
  status_.failing = failing_;
  status_.pages = predictor.cache().page_use();
  status_.event_bytes = static_cast<int64_t>(model_->bytes());
}

}  // namespace hastu::serve
