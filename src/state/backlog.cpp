#include "state/backlog.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace hastu::state {
namespace {

struct NumberedPost {
  int64_t sequence;
  Post post;
  bool is_learnt = false;
};

// Matches posted events to one user's events in a run's log, leaving out those that are erased.
class LoggedEvents {
 public:
  LoggedEvents(const RunLog& run, const Erasures& erasures, std::string_view user)
      : item_ids_(run.item_ids) {
    const std::optional<int32_t> index = run.log.user_ids.find(user);
    if (!index) return;
    items_ = run.log.items_of(*index);
    times_ = run.log.times_of(*index);
    hidden_ = erasures.hidden_events(run.log, *index);
  }

  bool has_times() const { return !times_.empty(); }

  // Whether a logged event has this item and time. take_after() then no longer matches that one.
  bool take_at(const std::string& id, int64_t time) {
    const auto [first, last] = places_at(time);
    const std::optional<int32_t> item = item_ids_.find(id);
    bool found = false;
    for (int64_t place = std::max(first, hidden_); place < last; ++place) {
      if (items_[place] != item) continue;
      found = true;
      if (taken_.insert(place).second) break;
    }
    return found;
  }

  // Whether an unmatched event of this item comes after `end`. Call it after every take_at().
  bool take_after(const std::string& id, const LogEnd& end) {
    int64_t first = end.events;
    if (has_times() && end.time != kNever) {
      const auto [first_tie, after_ties] = places_at(end.time);
      first = std::clamp(first, first_tie, after_ties);
    }
    first = std::max(first, hidden_);
    for (; listed_ < std::ssize(items_) - first; ++listed_) {
      const int64_t place = std::ssize(items_) - 1 - listed_;
      if (!taken_.contains(place)) free_.emplace(items_[place], place);
    }
    const std::optional<int32_t> item = item_ids_.find(id);
    const auto found = item ? free_.lower_bound({*item, first}) : free_.end();
    if (found == free_.end() || found->first != item) return false;
    free_.erase(found);
    return true;
  }

 private:
  std::pair<int64_t, int64_t> places_at(int64_t time) const {
    const auto same = std::ranges::equal_range(times_, time);
    return {same.begin() - times_.begin(), same.end() - times_.begin()};
  }

  const data::IdMap& item_ids_;
  std::span<const int32_t> items_;
  std::span<const int64_t> times_;
  int64_t hidden_ = 0;
  std::unordered_set<int64_t> taken_;
  std::set<std::pair<int32_t, int64_t>> free_;  // item and place, of the last `listed_` events
  int64_t listed_ = 0;
};

template <class IsLogged>
void drop_events(History& events, IsLogged is_logged) {
  History kept{.contexts = std::move(events.contexts)};
  for (size_t event = 0; event < events.items.size(); ++event) {
    if (is_logged(events.items[event], events.times[event])) continue;
    kept.items.push_back(std::move(events.items[event]));
    kept.times.push_back(events.times[event]);
    if (!events.actions.empty()) kept.actions.push_back(std::move(events.actions[event]));
  }
  events = std::move(kept);
}

void drop_by_time(Post& post, LoggedEvents& logged) {
  if (post.stamped || !logged.has_times()) return;
  drop_events(post.events,
              [&](const auto& item, int64_t time) { return logged.take_at(item, time); });
}

// A run that was trained apart from the state may have any of a user's posts. Where times cannot be
// compared, an event counts as logged if the log has gained one of the same item since the post.
void drop_learnt_events(std::span<NumberedPost* const> posts, LoggedEvents logged,
                        bool is_trained_apart) {
  for (NumberedPost* numbered : posts) drop_by_time(numbered->post, logged);
  std::vector<std::vector<std::string>> matched(posts.size());
  std::unordered_set<std::string> unmatched;
  for (size_t index = 0; index < posts.size() && is_trained_apart; ++index) {
    Post& post = posts[index]->post;
    if (!post.stamped && logged.has_times()) continue;
    drop_events(post.events, [&](const std::string& item, int64_t /*time*/) {
      const bool is_logged = logged.take_after(item, post.log_end);
      if (is_logged) {
        matched[index].push_back(item);
      } else {
        unmatched.insert(item);
      }
      return is_logged;
    });
  }
  // If a post were retired before a later one of its item, that one would take its match next time.
  for (size_t index = 0; index < posts.size(); ++index) {
    posts[index]->is_learnt =
        posts[index]->post.empty() &&
        std::ranges::none_of(matched[index], [&](auto& item) { return unmatched.contains(item); });
  }
}

}  // namespace

Backlog read_backlog(Store& store, const RunLog& run) {
  Backlog backlog;
  std::vector<Record> records;
  backlog.end = store.read(0, [&](Record record) { records.push_back(std::move(record)); });
  const bool has_absorbed = !backlog.end.state.empty() && run.absorbed.state == backlog.end.state;
  const int64_t absorbed = has_absorbed ? run.absorbed.sequence : 0;
  if (absorbed > backlog.end.sequence) {
    throw InputError(
        "the run has learnt {} changes from the state in {}, which has only {}: it is an older "
        "copy; restore the latest, or give an empty {}",
        absorbed, store.name(), backlog.end.sequence, option("state"));
  }

  // An erasure that came during the reading may follow the posts that it replaced.
  std::unordered_map<std::string, int64_t> last_erasure;
  std::vector<NumberedPost> posts;
  for (auto& [sequence, change] : records) {
    if (auto* item = std::get_if<ItemChange>(&change)) backlog.items.push_back(std::move(*item));
    if (auto* post = std::get_if<Post>(&change)) {
      backlog.read.push_back(sequence);
      if (sequence <= absorbed) backlog.learnt.push_back(sequence);
      if (sequence > absorbed) posts.push_back({sequence, std::move(*post)});
    }
    if (auto* erasure = std::get_if<Erasure>(&change); erasure != nullptr && sequence > absorbed) {
      backlog.erasures.add(*erasure);
      last_erasure[erasure->user_key] = sequence;
    }
  }
  records = {};
  std::erase_if(posts, [&](const NumberedPost& numbered) {
    if (last_erasure.empty()) return false;
    const auto found = last_erasure.find(key_of_user(numbered.post.user));
    return found != last_erasure.end() && found->second > numbered.sequence;
  });

  std::unordered_map<std::string_view, std::vector<NumberedPost*>> of_user;
  for (NumberedPost& numbered : posts) of_user[numbered.post.user].push_back(&numbered);
  for (const auto& [user, own] : of_user) {
    drop_learnt_events(own, {run, backlog.erasures, user}, !has_absorbed);
  }
  for (auto& [sequence, post, is_learnt] : posts) {
    if (is_learnt) backlog.learnt.push_back(sequence);
    if (!post.empty()) backlog.posts.push_back(std::move(post));
  }
  return backlog;
}

LogEnd end_of_user(const data::Interactions& log, std::string_view user) {
  const std::optional<int32_t> index = log.user_ids.find(user);
  if (!index) return {};
  return {log.length(*index), log.has_times() ? log.times_of(*index).back() : kNever};
}

void drop_logged_events(Post& post, const RunLog& run, const Erasures& erasures) {
  LoggedEvents logged(run, erasures, post.user);
  drop_by_time(post, logged);
}

}  // namespace hastu::state
