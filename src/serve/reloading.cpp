// Hot reload: the engine loads a new model while the old one serves, adds the state's changes that
// its run lacks, and swaps the two.
#include <fmt/format.h>

#include <future>

#include "infer/index_recall.h"
#include "serve/engine_parts.h"
#include "serve/source.h"

namespace hastu::serve {
namespace {

// A model may fail to load for want of memory or of descriptors, so it is tried again.
constexpr std::chrono::seconds kFirstRetry(1);
constexpr std::chrono::seconds kLongestRetry(300);

}  // namespace

// A new thread is on the first GPU, as the worker is, whichever the caller has chosen. The model
// gets a stream of its own, on which it captures its graphs while the old one serves. Only a reload
// replaces the old one, so its constant parts can be read here.
Engine::Loaded Engine::load(state::Store& store) {
  const auto make = [&] {
    const Device device = kernel_ ? Device::cuda(kernel_) : Device::cpu();
    std::unique_ptr<infer::Responder> responder = make_responder(
        source_->load(device), options_, model_ ? model_->responder().memory() : nullptr);
    state::Backlog backlog = state::read_backlog(store, run_log_of(responder->trained()));
    if (!backlog.erasures.empty()) note_erasures();
    return Loaded{std::make_unique<LiveModel>(std::move(responder), backlog), backlog.end,
                  std::move(backlog.learnt)};
  };
  // An update that publishes meanwhile retires posts that this model lacks. A run that is being
  // trained may publish faster than it loads, and then the next reload catches up.
  for (int tries = 1;; ++tries) {
    version_ = source_->version();
    Loaded loaded = std::async(std::launch::async, make).get();
    if (tries == 3 || source_->version() == version_) return loaded;
  }
}

void Engine::reload() {
  const std::scoped_lock lock(reloading_);
  const auto on_worker = [this](const std::function<void()>& work) {
    const auto task = std::make_shared<std::packaged_task<void()>>(work);
    std::future<void> finished = task->get_future();
    push([task](Batch& batch) {
      batch.finish();
      (*task)();
    });
    finished.get();
  };
  on_worker([this] { recent_.emplace(); });
  const std::exception_ptr error = error_of([&] {
    version_ = source_->version();
    const std::unique_ptr<state::Store> store = state::open_store(state_);
    store->expect(committer_->position());
    Loaded loaded = load(*store);
    on_worker([&] {
      loaded.model->apply(*recent_);
      swap_in(loaded.model);
    });
    retire(*store, loaded.learnt);
  });
  on_worker([this] { recent_.reset(); });
  if (!error) retry_.reset();
  const std::scoped_lock status_lock(status_mutex_);
  ++(error ? status_.failed_reloads : status_.reloads);
  if (error) std::rethrow_exception(error);
}

// Leaves in `model` the one that is not serving, for the caller to free off the worker's thread.
void Engine::swap_in(std::unique_ptr<LiveModel>& model) {
  if (model_) model_->responder().predictor().forget_all();  // the warm-up reuses its pages
  if (const std::optional<double> recall = infer::index_recall(model->responder())) {
    notify_(fmt::format("the approximate index finds {:.3f} of the exact top {}", *recall,
                        infer::kTopOfRecall));
  }
  warm_up(model->responder());
  model_.swap(model);
  failing_ = false;
  publish_status();
  const infer::Trained& trained = model_->responder().trained();
  const std::scoped_lock lock(status_mutex_);
  status_.origin = trained.origin;
  status_.ranks = trained.model->config().ranking.has_value();
}

// Removes from the state the posts that the run has learnt. If that fails, they still count once.
void Engine::retire(state::Store& store, const std::vector<int64_t>& learnt) const {
  try {
    store.retire(learnt);
  } catch (const Error& error) {
    notify_(fmt::format("keeping the posts that the run has learnt: {}", error.what()));
  }
}

void Engine::watch() {
  {
    const std::scoped_lock lock(reloading_);
    if (source_->version() != version_) {
      retry_.reset();
    } else if (!retry_ || Clock::now() < retry_->when) {
      return;
    }
  }
  try {
    reload();
    notify_("now serving " + status().origin);
  } catch (const std::exception& error) {
    const std::scoped_lock lock(reloading_);
    if (!retry_ || retry_->reason != error.what()) {
      notify_(fmt::format("keeping the old model, and trying the new one again later: {}",
                          error.what()));
    }
    const Clock::duration pause =
        retry_ ? std::min<Clock::duration>(2 * retry_->pause, kLongestRetry) : kFirstRetry;
    retry_ = {Clock::now() + pause, pause, error.what()};
  }
}

}  // namespace hastu::serve
