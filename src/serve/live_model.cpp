#include "serve/live_model.h"

#include <algorithm>
#include <ctime>

namespace hastu::serve {
namespace {

// Posted events are merged into their user's history at the user's next query, or once this many
// have gathered. So no query has much to do, and a long history is not moved for every late event.
constexpr size_t kMostEventsToPlace = 4096;

constexpr size_t kBytesPerWeight = 12;  // of a new item: in the model, the search and their spares

}  // namespace

state::RunLog run_log_of(const infer::Trained& trained) {
  return {trained.log, trained.vocabulary.items(), trained.absorbed};
}

LiveModel::LiveModel(std::unique_ptr<infer::Responder> responder, const state::Backlog& backlog)
    : responder_(std::move(responder)),
      users_(responder_->trained().log, backlog.erasures),
      applied_(backlog.end.sequence),
      first_known_(responder_->catalogue().known()) {
  change_items(backlog.items);
  for (const state::Post& post : backlog.posts) add(post);
  responder_->make_room();
}

size_t LiveModel::bytes() const {
  const size_t of_an_item = kBytesPerWeight * responder_->trained().model->config().width;
  return users_.bytes() + item_bytes_ +
         of_an_item * (responder_->catalogue().known() - first_known_);
}

infer::Query LiveModel::query_for(infer::Action action, const Request& request, Answer& answer) {
  // A history that names an erased user's row of the table of users gets none.
  const auto named = request.history.contexts.find(model::kUserContext);
  if (!request.user && named != request.history.contexts.end() &&
      users_.erasures().until(named->second)) {
    Request anonymous = request;
    anonymous.history.contexts.erase(named->first);
    return responder_->translator().query_for(action, anonymous, nullptr, answer);
  }
  std::unique_lock lock(users_mutex_);
  const UserChanges* changes = request.user ? users_.find(*request.user) : nullptr;
  lock.unlock();
  return responder_->translator().query_for(action, request, changes, answer);
}

state::Post LiveModel::post_for(std::string user, History events, Answer& answer) {
  const bool stamped = events.times.empty();
  histories().complete(user, users_.find(user), events);
  answer = responder_->translator().unknowns_of(events);
  const state::LogEnd log_end = state::end_of_user(responder_->trained().log, user);
  return {std::move(user), std::move(events), stamped, log_end};
}

// It reaches to now, or to the user's last event if that is later: a log's clock may be ahead.
state::Erasure LiveModel::erasure_for(const std::string& user) {
  int64_t until = std::max({int64_t{std::time(nullptr)}, users_.erasures().until(user).value_or(0),
                            state::end_of_user(responder_->trained().log, user).time});
  if (const UserChanges* changes = users_.find(user)) until = std::max(until, changes->latest_time);
  return {state::key_of_user(user), until};
}

bool LiveModel::knows(const std::string& user) {
  return histories().is_known(user, users_.find(user));
}

void LiveModel::check(std::span<const state::ItemChange> changes, Answer& answer) {
  responder_->check_items(changes);
  const bool reads_rows = infer::new_items_of(responder_->trained().model->config()) ==
                          infer::Catalogue::NewItems::kVectors;
  for (const state::ItemChange& change : changes) {
    if (responder_->catalogue().find(change.item) || (reads_rows && !change.cells.empty()))
      continue;
    answer.unknown_items.push_back(change.item);
  }
}

std::span<state::Record> LiveModel::apply_first(std::span<state::Record> records) {
  const auto is_of_an_item = [](const state::Record& record) {
    return std::holds_alternative<state::ItemChange>(record.change);
  };
  const auto first = records.first(
      std::max<ptrdiff_t>(std::ranges::find_if_not(records, is_of_an_item) - records.begin(), 1));
  std::vector<state::ItemChange> items;
  for (auto& [sequence, change] : first) {
    if (sequence <= applied_) continue;
    applied_ = sequence;
    if (auto* post = std::get_if<state::Post>(&change)) {
      state::drop_logged_events(*post, run_log_of(responder_->trained()), users_.erasures());
      if (!post->empty()) add(*post);
    } else if (const auto* erasure = std::get_if<state::Erasure>(&change)) {
      erase(*erasure);
    } else {
      items.push_back(std::get<state::ItemChange>(change));
    }
  }
  change_items(items);
  return records.subspan(first.size());
}

void LiveModel::apply(std::span<state::Record> records) {
  while (!records.empty()) records = apply_first(records);
}

void LiveModel::add(const state::Post& post) {
  const UserChanges& changes = users_.add(post.user, post.events);
  responder_->follow(post.user, &changes, post.events);
  if (changes.added.items.size() % kMostEventsToPlace < post.events.items.size()) {
    histories().of_user(post.user, &changes);
  }
}

void LiveModel::erase(const state::Erasure& erasure) {
  const std::optional<std::string> user = users_.erase(erasure);
  if (!user) return;
  histories().forget(*user);
  responder_->predictor().forget(infer::cache_owner(*user));
}

// A change replaces an earlier one, so an item counts for its largest.
void LiveModel::change_items(std::span<const state::ItemChange> changes) {
  if (changes.empty()) return;
  responder_->change_items(changes);
  for (const state::ItemChange& change : changes) {
    size_t& counted = bytes_by_item_[change.item];
    const size_t largest = std::max(counted, bytes_of(change));
    item_bytes_ += largest - counted;
    counted = largest;
  }
}

}  // namespace hastu::serve
