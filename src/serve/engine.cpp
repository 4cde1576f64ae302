#include "serve/engine.h"

#include <fmt/format.h>

#include <future>

#include "serve/source.h"
#include "serve/users.h"

namespace hastu::serve {
namespace {

constexpr int kLargestBatch = 1024;
constexpr std::chrono::seconds kSyncInterval(1);

const EngineOptions& checked(const EngineOptions& options) {
  const auto require = [](const char* name, int value, int least, int most) {
    if (value >= least && value <= most) return;
    throw InputError(fmt::format("{} must be from {} to {}, got {}", name, least, most, value));
  };
  require("the largest batch", options.max_batch, 1, kLargestBatch);
  require("the longest wait, in microseconds,", options.max_wait_microseconds, 0, 10'000'000);
  require("the length of the queue", options.max_queue, 1, 1 << 20);
  require("the time between reloads, in milliseconds,", options.reload_milliseconds, 0, INT32_MAX);
  return options;
}

template <class Work>
std::exception_ptr error_of(Work work) {
  try {
    work();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

// A new thread is on the first GPU, as the worker is, whichever the caller has chosen. The model
// gets a stream of its own, on which it captures its graphs while the old one serves.
std::unique_ptr<infer::Responder> load(const Source& source, std::optional<Kernel> kernel,
                                       const EngineOptions& options,
                                       const std::shared_ptr<const infer::PageMemory>& memory) {
  const auto make = [&] {
    const Device device = kernel ? Device::cuda(kernel) : Device::cpu();
    return make_responder(source.load(device), options, memory);
  };
  return std::async(std::launch::async, make).get();
}

}  // namespace

// Jobs on their way through the worker. Queries are translated in turn, and so see just the changes
// that came before them, but are scored together.
class Engine::Batch {
 public:
  explicit Batch(Engine& engine) : engine_(engine) {}

  void add(Job job) {
    if (job.task || job.action == Action::kEraseUser) finish();  // these two clear cache entries
    if (job.task) return job.task();
    Outcome outcome;
    outcome.error = error_of([&] {
      if (job.action == Action::kAddEvents || job.action == Action::kEraseUser) {
        return engine_.change_user(job, outcome.answer);
      }
      const UserChanges* changes =
          job.request.user ? engine_.users_->find(*job.request.user) : nullptr;
      queries_.push_back(
          engine_.model_->translator().query_for(job.action, job.request, changes, outcome.answer));
      askers_.push_back(jobs_.size());
    });
    jobs_.emplace_back(std::move(job), std::move(outcome));
  }

  void finish() {
    infer::Responder& model = *engine_.model_;
    std::vector<infer::Scores> scores;
    const std::exception_ptr failure = error_of([&] { scores = model.score(queries_); });
    for (size_t query = 0; query < askers_.size(); ++query) {
      Job& job = jobs_[askers_[query]].first;
      Outcome& outcome = jobs_[askers_[query]].second;
      const auto complete = [&] {
        model.translator().complete(job.action, job.request, std::move(scores[query]),
                                    outcome.answer);
      };
      outcome.error = failure ? failure : error_of(complete);
    }
    if (!queries_.empty()) engine_.failing_ = failure != nullptr;
    engine_.publish_status();
    for (auto& [job, outcome] : jobs_) job.done(std::move(outcome));
    jobs_.clear();
    queries_.clear();
    askers_.clear();
  }

 private:
  Engine& engine_;
  std::vector<std::pair<Job, Outcome>> jobs_;
  std::vector<infer::Query> queries_;
  std::vector<size_t> askers_;  // the job of each query
};

Engine::Engine(const Device& device, const Source& source, const EngineOptions& options,
               Notify notify)
    : options_(checked(options)),
      kernel_(device.is_cuda() ? std::optional(device.kernel()) : std::nullopt),
      source_(std::make_unique<const Source>(source)),
      notify_(notify ? std::move(notify) : [](const std::string&) {}),
      queue_({.max_batch = static_cast<size_t>(options.max_batch),
              .max_wait = std::chrono::microseconds(options.max_wait_microseconds),
              .max_queue = static_cast<size_t>(options.max_queue)}),
      version_(source.version()) {
  std::unique_ptr<infer::Responder> first = load(source, kernel_, options_, nullptr);
  users_ = std::make_unique<Users>(options.state_folder, options.event_bytes);
  std::async(std::launch::async, [&] { swap_in(first); }).get();
  worker_ = std::jthread([this] { work(); });
  if (options.reload_milliseconds > 0) {
    watcher_.emplace(std::chrono::milliseconds(options.reload_milliseconds), [this] { watch(); });
  }
  if (durable()) syncer_.emplace(kSyncInterval, [this] { sync_users(); });
}

Engine::~Engine() {
  watcher_.reset();  // it may be waiting for the worker
  queue_.close();
  worker_.join();
  sync_users();
}

void Engine::submit(Action action, Request request, Done done) {
  const std::exception_ptr refusal = error_of([&] {
    check_limits(action, request);
    infer::check_request(action, request);
    if (queue_.push({action, std::move(request), done})) return;
    throw Refusal("",
                  fmt::format("the queue is full, with {} requests; try again", options_.max_queue),
                  Refusal::Kind::kBusy);
  });
  if (refusal) done({.error = refusal});
}

Answer Engine::call(Action action, Request request) {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> future = promise->get_future();
  submit(action, std::move(request),
         [promise](Outcome outcome) { promise->set_value(std::move(outcome)); });
  Outcome outcome = future.get();
  if (outcome.error) std::rethrow_exception(outcome.error);
  return std::move(outcome.answer);
}

// Only a reload replaces the model, so under `reloading_` its constant parts can be read here.
void Engine::reload() {
  const std::scoped_lock lock(reloading_);
  version_ = source_->version();
  const std::exception_ptr error = error_of([&] {
    std::unique_ptr<infer::Responder> model = load(*source_, kernel_, options_, model_->memory());
    const auto swap = std::make_shared<std::packaged_task<void()>>([&] { swap_in(model); });
    std::future<void> swapped = swap->get_future();
    queue_.push({.task = [swap] { (*swap)(); }}, /*vital=*/true);
    swapped.get();
  });
  const std::scoped_lock status_lock(status_mutex_);
  ++(error ? status_.failed_reloads : status_.reloads);
  if (error) std::rethrow_exception(error);
}

EngineStatus Engine::status() const {
  const std::scoped_lock lock(status_mutex_);
  EngineStatus status = status_;
  status.queued = static_cast<int64_t>(queue_.size());
  return status;
}

void Engine::work() {
  Batch batch(*this);
  for (std::vector<Job> jobs; !(jobs = queue_.take()).empty();) {
    for (Job& job : jobs) batch.add(std::move(job));
    batch.finish();
    try {
      users_->compact_if_wasteful();
    } catch (const std::exception& error) {
      notify_(error.what());
    }
  }
}

void Engine::change_user(Job& job, Answer& answer) {
  const std::string& user = *job.request.user;
  infer::Histories& histories = model_->translator().histories();
  if (job.action == Action::kAddEvents) {
    histories.complete(user, users_->find(user), job.request.history);
    answer = model_->translator().unknowns_of(job.request.history);
    users_->add(user, job.request.history);
    return;
  }
  if (!histories.is_known(user, users_->find(user))) {
    throw Refusal("user", {"user '{}' is unknown: there is nothing to erase", user},
                  Refusal::Kind::kUnknownUser);
  }
  users_->erase(user, histories.is_in_log(user));
  histories.forget(user);
  model_->predictor().cache().erase(infer::cache_owner(user));
}

// Leaves in `model` the one that is not serving, for the caller to free off the worker's thread.
void Engine::swap_in(std::unique_ptr<infer::Responder>& model) {
  if (model_) model_->predictor().cache().clear();  // the trial writes over its pages
  try_out(*model);
  model_.swap(model);
  failing_ = false;
  publish_status();
  const std::scoped_lock lock(status_mutex_);
  status_.origin = model_->trained().origin;
  status_.ranks = model_->trained().model->config().ranking.has_value();
}

void Engine::publish_status() {
  infer::PageCache& cache = model_->predictor().cache();
  const std::scoped_lock lock(status_mutex_);
  status_.totals += cache.take_totals();
  status_.failing = failing_;
  status_.pages = cache.page_use();
  status_.event_bytes = static_cast<int64_t>(users_->bytes());
}

void Engine::watch() {
  if (const std::scoped_lock lock(reloading_); source_->version() == version_) return;
  try {
    reload();
    notify_("now serving " + status().origin);
  } catch (const std::exception& error) {
    notify_(fmt::format("keeping the old model, since the new one is unusable: {}", error.what()));
  }
}

void Engine::sync_users() {
  try {
    users_->sync();
  } catch (const Error& error) {
    notify_(error.what());
  }
}

}  // namespace hastu::serve
