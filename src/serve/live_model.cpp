#include "serve/live_model.h"

#include <algorithm>
#include <ctime>

namespace hastu::serve {
namespace {

// Posted events are put in their places when their user is next asked for, or once there are so
// many more. So no query has much to do, and a long history is not moved for every late event.
constexpr size_t kMostEventsToPlace = 4096;

}  // namespace

state::RunLog run_log_of(const infer::Trained& trained) {
  return {trained.log, trained.vocabulary.items(), trained.absorbed};
}

LiveModel::LiveModel(std::unique_ptr<infer::Responder> responder, const state::Backlog& backlog)
    : responder_(std::move(responder)),
      users_(responder_->trained().log, backlog.erasures),
      applied_(backlog.end.sequence) {
  change_items(backlog.items);
  for (const state::Post& post : backlog.posts) add(post);
}

infer::Query LiveModel::query_for(infer::Action action, const Request& request, Answer& answer) {
  const UserChanges* changes = request.user ? users_.find(*request.user) : nullptr;
  return responder_->translator().query_for(action, request, changes, answer);
}

state::Post LiveModel::post_for(std::string user, History events, Answer& answer) {
  const bool stamped = events.times.empty();
  histories().complete(user, users_.find(user), events);
  answer = responder_->translator().unknowns_of(events);
  const state::LogEnd log_end = state::end_of_user(responder_->trained().log, user);
  return {std::move(user), std::move(events), stamped, log_end};
}

// A log's clock may be ahead of this one.
state::Erasure LiveModel::erasure_for(const std::string& user) {
  int64_t until = std::max({int64_t{std::time(nullptr)}, users_.erasures().until(user).value_or(0),
                            state::end_of_user(responder_->trained().log, user).time});
  if (const UserChanges* changes = users_.find(user)) {
    for (const int64_t time : changes->added.times) until = std::max(until, time);
  }
  return {state::key_of_user(user), until};
}

bool LiveModel::knows(const std::string& user) {
  return histories().is_known(user, users_.find(user));
}

void LiveModel::apply(state::Record record) {
  if (record.sequence <= applied_) return;
  applied_ = record.sequence;
  if (auto* post = std::get_if<state::Post>(&record.change)) {
    state::drop_logged_events(*post, run_log_of(responder_->trained()), users_.erasures());
    if (!post->events.items.empty() || !post->events.contexts.empty()) add(*post);
  } else if (const auto* erasure = std::get_if<state::Erasure>(&record.change)) {
    erase(*erasure);
  } else {
    change_items({&std::get<state::ItemChange>(record.change), 1});
  }
}

void LiveModel::add(const state::Post& post) {
  const UserChanges& changes = users_.add(post.user, post.events);
  if (changes.added.items.size() % kMostEventsToPlace < post.events.items.size()) {
    histories().of_user(post.user, &changes);
  }
}

void LiveModel::erase(const state::Erasure& erasure) {
  const std::optional<std::string> user = users_.erase(erasure);
  if (!user) return;
  histories().forget(*user);
  responder_->predictor().cache().erase(infer::cache_owner(*user));
}

void LiveModel::change_items(std::span<const state::ItemChange> /*changes*/) {}

}  // namespace hastu::serve
