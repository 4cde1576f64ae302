// A change's way through the engine: the worker checks it, the committer stores it, and the worker
// applies it and answers.
#include <algorithm>
#include <iterator>

#include "core/text.h"
#include "serve/engine_parts.h"
#include "serve/source.h"
#include "state/run_state.h"

namespace hastu::serve {
namespace {

bool is_erasure(const state::Change& change) {
  return std::holds_alternative<state::Erasure>(change);
}

bool is_post(const state::Change& change) {
  return std::holds_alternative<state::Post>(change);
}

}  // namespace

// Erasing a user who is known is never refused for want of room.
Engine::Propose Engine::proposal_for(Action action, Request request) const {
  return [this, action, user = std::move(*request.user), events = std::move(request.history)](
             LiveModel& model, Answer& answer) mutable {
    std::vector<state::Change> changes;
    if (action == Action::kAddEvents) {
      changes.emplace_back(model.post_for(std::move(user), std::move(events), answer));
    } else {
      changes.emplace_back(model.erasure_for(user));
      if (!model.knows(user)) check_room(0);
    }
    return changes;
  };
}

Engine::Propose Engine::proposal_for(std::vector<state::ItemChange> items) {
  return [items = std::move(items)](LiveModel& model, Answer& answer) mutable {
    model.check(items, answer);
    return std::vector<state::Change>(std::move_iterator(items.begin()),
                                      std::move_iterator(items.end()));
  };
}

void Engine::start_change(Job& job) {
  Committer::Write write;
  Answer answer;
  size_t bytes = 0;
  const std::exception_ptr refusal = error_of([&] {
    write.changes = job.propose(*model_, answer);
    for (const state::Change& change : write.changes) bytes += bytes_of(change);
    if (!std::ranges::all_of(write.changes, is_erasure)) check_room(bytes);
  });
  if (refusal) return job.done({.error = refusal});
  write.done = [this, bytes, answer = std::move(answer),
                done = std::move(job.done)](const std::exception_ptr& error) mutable {
    unstored_bytes_ -= bytes;
    done({std::move(answer), error});
  };
  unstored_bytes_ += bytes;
  const Admission admission = committer_->offer(write, job.caller.timeout);
  if (admission != Admission::kAdmitted) write.done(refusal_for(admission));
}

void Engine::check_room(size_t bytes) const {
  if (model_->bytes() + unstored_bytes_ + bytes <= options_.event_bytes) return;
  throw Refusal("",
                {"the posted events have reached their limit of {}; `hastu update` learns them and "
                 "frees their room",
                 byte_size(static_cast<double>(options_.event_bytes))},
                Refusal::Kind::kFull);
}

// On the committer's thread.
void Engine::receive(Committer::News news) {
  if (std::ranges::any_of(news.records, is_erasure, &state::Record::change)) note_erasures();
  push([this, news = std::move(news)](Batch& batch) mutable { apply(news, batch); });
}

void Engine::apply(Committer::News& news, Batch& batch) {
  if (recent_) recent_->insert(recent_->end(), news.records.begin(), news.records.end());
  if (!std::ranges::all_of(news.records, is_post, &state::Record::change)) batch.finish();
  // Each try skips the records of the earlier ones, including the one that failed.
  for (bool is_applied = false; !is_applied;) {
    try {
      model_->apply(news.records);
      is_applied = true;
    } catch (const std::exception& error) {
      const std::string reason = std::string("cannot apply a stored change: ") + error.what();
      notify_(reason);
      Committer::fail_all(news.writes, reason);  // any of them may not be in force
    }
  }
  publish_status();
  if (news.fault != status_.state_fault) {
    notify_(news.fault.empty() ? "the state can be read again" : news.fault);
    const std::scoped_lock lock(status_mutex_);
    status_.state_fault = news.fault;
  }
  for (Committer::Write& write : news.writes) write.done(write.error);
}

// Notes in the run's folder that the state has erasures. The commands, which are given only the
// run, then leave the erased users out too.
void Engine::note_erasures() {
  if (source_->folder.empty() || has_noted_erasures_) return;
  try {
    state::note_erasures(source_->folder, *state::open_store(state_));
    has_noted_erasures_ = true;
  } catch (const std::exception& error) {
    notify_(std::string("the commands will not know of this state's erasures: ") + error.what());
  }
}

}  // namespace hastu::serve
