#include "data/event_list.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <span>
#include <vector>

#include "data/text.h"

namespace hastu::data {
namespace {

constexpr size_t kBatch = 64;

struct Entry {
  int64_t time;
  int32_t item;
  uint32_t place;  // in the history, before it was ordered
};

// Fisher and Yates's shuffle, within each run of equal times.
void shuffle_ties(std::span<Entry> entries, RandomKey key) {
  size_t run_start = 0;
  for (size_t index = 1; index < entries.size(); ++index) {
    if (entries[index].time != entries[run_start].time) run_start = index;
    const auto choices = static_cast<uint32_t>(index - run_start + 1);
    std::swap(entries[index], entries[run_start + key.below(index, choices)]);
  }
}

void order_history(Interactions& log, Extras& extras, int32_t user,
                   std::optional<RandomKey> tie_key) {
  const bool is_sorted = std::ranges::is_sorted(log.times_of(user));
  if (is_sorted && !tie_key) return;
  const int64_t first = log.offsets[user];
  std::vector<Entry> entries(log.length(user));
  for (int64_t index = 0; index < std::ssize(entries); ++index) {
    entries[index] = {log.times[first + index], log.items[first + index],
                      static_cast<uint32_t>(index)};
  }
  if (!is_sorted) std::ranges::stable_sort(entries, {}, &Entry::time);
  if (tie_key) shuffle_ties(entries, tie_key->child(user));

  std::ranges::transform(entries, log.times.begin() + first, &Entry::time);
  std::ranges::transform(entries, log.items.begin() + first, &Entry::item);
  for (std::vector<int32_t>& column : extras) {
    const auto values = column.begin() + first;
    const std::vector before(values, values + std::ssize(entries));
    std::ranges::transform(entries, values,
                           [&](const Entry& entry) { return before[entry.place]; });
  }
}

}  // namespace

void EventList::add(std::string_view user, std::string_view item, int64_t time,
                    std::span<const int32_t> extras) {
  events_.push_back({.time = time});
  std::ranges::copy(extras, std::back_inserter(extras_));
  users_.waiting_ends.push_back(users_.waiting_text.append(user).size());
  items_.waiting_ends.push_back(items_.waiting_text.append(item).size());
  if (users_.waiting_ends.size() == kBatch) resolve_waiting();
}

void EventList::resolve_waiting() {
  resolve(users_, &Event::user);
  resolve(items_, &Event::item);
}

// Fills in `index` for the latest events.
void EventList::resolve(IdColumn& column, int32_t Event::*index) {
  std::array<std::string_view, kBatch> storage;
  const std::span ids(storage.data(), column.waiting_ends.size());
  for (size_t row = 0, start = 0; row < ids.size(); start = column.waiting_ends[row++]) {
    ids[row] = {column.waiting_text.data() + start, column.waiting_ends[row] - start};
  }
  column.map.prefetch(ids);
  auto event = events_.end() - std::ssize(ids);
  for (const std::string_view id : ids) (*event++).*index = column.map.add(id);
  column.waiting_text.clear();
  column.waiting_ends.clear();
}

std::vector<int32_t> EventList::users_in_every_file() const {
  std::vector<size_t> run(users_.map.size());  // the first files, all of which have the user
  auto event = events_.begin();
  for (size_t file = 0; file < file_ends_.size(); ++file) {
    for (; event != events_.begin() + file_ends_[file]; ++event) {
      if (run[event->user] == file) ++run[event->user];
    }
  }
  std::vector<int32_t> users;
  for (int32_t user = 0; user < users_.map.size(); ++user) {
    if (run[user] == file_ends_.size()) users.push_back(user);
  }
  return users;
}

int32_t EventList::order_users(bool in_every_file) {
  resolve_waiting();
  const IdMap& ids = users_.map;
  std::vector<int32_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  if (in_every_file) order = users_in_every_file();
  if (std::ranges::all_of(order,
                          [&](int32_t user) { return std::ranges::all_of(ids[user], is_digit); })) {
    std::ranges::sort(order, {},
                      [&](int32_t user) { return std::pair(ids[user].size(), ids[user]); });
  }

  IdMap kept;
  std::vector<int32_t> new_index(ids.size(), kNobody);
  for (const int32_t user : order) new_index[user] = kept.add(ids[user]);
  for (Event& event : events_) event.user = new_index[event.user];
  const int32_t left_out = ids.size() - kept.size();
  users_.map = std::move(kept);
  return left_out;
}

// A counting sort, filled from the back so that the offsets serve as its cursors.
Interactions EventList::group_by_user(Extras& extras) && {
  resolve_waiting();
  Interactions log{.user_ids = std::move(users_.map), .item_ids = std::move(items_.map)};
  log.offsets.assign(static_cast<size_t>(log.user_count()) + 1, 0);
  for (const Event& event : events_) {
    if (event.user != kNobody) ++log.offsets[event.user];
  }
  std::partial_sum(log.offsets.begin(), log.offsets.end(), log.offsets.begin());

  log.items.resize(log.event_count());
  log.times.resize(log.event_count());
  extras.resize(events_.empty() ? 0 : extras_.size() / events_.size());
  for (std::vector<int32_t>& column : extras) column.resize(log.event_count());
  for (; !events_.empty(); events_.pop_back()) {
    const Event& event = events_.back();
    if (event.user == kNobody) {
      extras_.resize(extras_.size() - extras.size());
      continue;
    }
    const int64_t place = --log.offsets[event.user];
    log.items[place] = event.item;
    log.times[place] = event.time;
    for (size_t column = extras.size(); column-- > 0; extras_.pop_back()) {
      extras[column][place] = extras_.back();
    }
  }
  return log;
}

int64_t sort_by_time(Interactions& log, Extras& extras, std::optional<RandomKey> tie_key) {
  int64_t tied = 0;
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : tied)
  for (int32_t user = 0; user < log.user_count(); ++user) {
    order_history(log, extras, user, tie_key);
    const std::span<const int64_t> times = log.times_of(user);
    for (size_t index = 1; index < times.size(); ++index) {
      tied += times[index] == times[index - 1] ? 1 : 0;
    }
  }
  return tied;
}

}  // namespace hastu::data
