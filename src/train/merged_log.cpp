#include "train/merged_log.h"

#include <algorithm>
#include <map>

#include "train/stages.h"

namespace hastu::train {
namespace {

constexpr int64_t kAbsent = -1;
constexpr int64_t kLeastOverlap = 3;

// An event of a user, by its place in the older history and in the newer.
struct Places {
  int64_t older = kAbsent;
  int64_t newer = kAbsent;
};

// For each prefix of `text`, the longest prefix of `pattern` that ends it (Knuth, Morris and
// Pratt).
std::vector<int64_t> overlaps_of(std::span<const int32_t> pattern, std::span<const int32_t> text) {
  std::vector<int32_t> joined(pattern.begin(), pattern.end());
  joined.push_back(INT32_MIN);  // which is no item
  joined.insert(joined.end(), text.begin(), text.end());
  std::vector<int64_t> lengths(joined.size());
  for (size_t end = 1; end < joined.size(); ++end) {
    int64_t length = lengths[end - 1];
    while (length > 0 && joined[end] != joined[length]) length = lengths[length - 1];
    lengths[end] = length + (joined[end] == joined[length] ? 1 : 0);
  }
  return {lengths.end() - std::ssize(text), lengths.end()};
}

// Where the newer history starts, counted from the older one's start.
int64_t shift_between(std::span<const int32_t> older, std::span<const int32_t> newer) {
  const std::vector<int64_t> ends = overlaps_of(newer, older);
  // A single event is more likely to be a repeat than all that is left of a history.
  const auto within = std::ranges::find(ends, std::ssize(newer));
  if (within != ends.end() && (newer.size() > 1 || older.size() == 1)) {
    return within - ends.begin() + 1 - std::ssize(newer);
  }
  const std::vector<int64_t> starts = overlaps_of(older, newer);
  const auto around = std::ranges::find(starts, std::ssize(older));
  if (around != starts.end()) return std::ssize(older) - 1 - (around - starts.begin());
  return std::ssize(older) - (ends.back() >= kLeastOverlap ? ends.back() : 0);
}

std::vector<Places> align_by_order(std::span<const int32_t> older, std::span<const int32_t> newer) {
  const int64_t shift = older.empty() || newer.empty() ? 0 : shift_between(older, newer);
  const auto within = [](int64_t place, size_t size) {
    return place >= 0 && std::cmp_less(place, size) ? place : kAbsent;
  };
  std::vector<Places> all;
  for (int64_t place = std::min<int64_t>(shift, 0);
       place < std::max(std::ssize(older), shift + std::ssize(newer)); ++place) {
    all.push_back({within(place, older.size()), within(place - shift, newer.size())});
  }
  return all;
}

struct OwnEvents {
  std::span<const int32_t> items;
  std::span<const int64_t> times;

  OwnEvents(const data::Interactions& log, std::optional<int32_t> user) {
    if (!user) return;
    items = log.items_of(*user);
    times = log.times_of(*user);
  }
};

std::vector<Places> align_by_time(const OwnEvents& older, const OwnEvents& newer) {
  std::vector<Places> all;
  // The older events of the latest time that have no twin yet: their places in `all`, by item.
  std::multimap<int32_t, size_t> unmatched;
  int64_t next = 0;  // of the older events
  for (int64_t event = 0; event < std::ssize(newer.items); ++event) {
    const int64_t time = newer.times[event];
    if (event > 0 && time != newer.times[event - 1]) unmatched.clear();
    for (; next < std::ssize(older.items) && older.times[next] <= time; ++next) {
      if (older.times[next] == time) unmatched.emplace(older.items[next], all.size());
      all.push_back({.older = next});
    }
    const auto twin = unmatched.lower_bound(newer.items[event]);
    if (twin != unmatched.end() && twin->first == newer.items[event]) {
      all[twin->second].newer = event;
      unmatched.erase(twin);
    } else {
      all.push_back({.newer = event});
    }
  }
  for (; next < std::ssize(older.items); ++next) all.push_back({.older = next});
  return all;
}

// All of a user's events, oldest first.
std::vector<Places> align(const data::Interactions& older, std::optional<int32_t> old_user,
                          const data::Interactions& newer, std::optional<int32_t> new_user) {
  const OwnEvents before(older, old_user);
  const OwnEvents after(newer, new_user);
  return older.has_times() && newer.has_times() ? align_by_time(before, after)
                                                : align_by_order(before.items, after.items);
}

// Where both logs have an event or a user, the newer one's values count.
class LogMerger {
 public:
  LogMerger(const data::Interactions& older, const data::Interactions& newer)
      : older_(older), newer_(newer), merged_{.log = {.item_ids = newer.item_ids}} {
    data::Interactions& log = merged_.log;
    if (older.actions && newer.actions) log.actions = {newer.actions->name, newer.actions->ids};
    if (older.tasks.size() == newer.tasks.size()) log.tasks = newer.tasks;
    details_ = shared_columns(older.details, newer.details, log.details);
    contexts_ = shared_columns(older.contexts, newer.contexts, log.contexts);
  }

  void add_user(std::string_view id, int64_t learnt) {
    data::Interactions& log = merged_.log;
    const std::optional<int32_t> old_user = older_.user_ids.find(id);
    const std::optional<int32_t> new_user = newer_.user_ids.find(id);
    merged_.learnt_events.push_back(0);
    for (const Places places : align(older_, old_user, newer_, new_user)) {
      if (places.newer != kAbsent) {
        add_event(newer_, newer_.offsets[*new_user] + places.newer);
      } else {
        add_event(older_, older_.offsets[*old_user] + places.older);
      }
      if (places.older != kAbsent && places.older < learnt) {
        merged_.learnt_events.back() = std::ssize(log.items) - log.offsets.back();
      }
    }
    for (size_t index = 0; index < contexts_.size(); ++index) {
      const auto [old, recent] = contexts_[index];
      log.contexts[index].values.push_back(new_user ? recent->values[*new_user]
                                                    : old->values[*old_user]);
    }
    log.user_ids.add(id);
    log.offsets.push_back(std::ssize(log.items));
  }

  MergedLog finish() && { return std::move(merged_); }

 private:
  using Pairs = std::vector<std::pair<const data::Feature*, const data::Feature*>>;  // older first

  static Pairs shared_columns(const std::vector<data::Feature>& older,
                              const std::vector<data::Feature>& newer,
                              std::vector<data::Feature>& merged) {
    Pairs pairs;
    for (const data::Feature& column : newer) {
      const auto old = std::ranges::find(older, column.name, &data::Feature::name);
      if (old == older.end()) continue;
      merged.push_back({column.name, column.ids});
      pairs.emplace_back(&*old, &column);
    }
    return pairs;
  }

  void add_event(const data::Interactions& from, int64_t event) {
    data::Interactions& log = merged_.log;
    log.items.push_back(from.items[event]);
    if (older_.has_times() && newer_.has_times()) log.times.push_back(from.times[event]);
    if (log.actions) log.actions->values.push_back(from.actions->values[event]);
    for (size_t index = 0; index < details_.size(); ++index) {
      const auto [old, recent] = details_[index];
      log.details[index].values.push_back((&from == &older_ ? old : recent)->values[event]);
    }
    if (!log.tasks.empty()) log.labels.push_back(from.labels[event]);
  }

  const data::Interactions& older_;
  const data::Interactions& newer_;
  Pairs details_, contexts_;
  MergedLog merged_;
};

// How many of each user's first events the model has learnt from. With a combiner that includes the
// validation events, on which it was fitted.
std::vector<int64_t> trained_events_of(const store::StoredModel& stored,
                                       const data::Interactions& log) {
  const Parts parts = parts_in(stored.state.stage, log, stored.config, stored.learnt_events(log));
  std::vector<int64_t> counts(log.user_count());
  const bool has_combiner = !stored.combiners().empty();
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const data::UserParts& own = parts.users[user];
    counts[user] = has_combiner && own.validation.size() > 0
                       ? own.validation.end - log.offsets[user]
                       : own.train.size();
  }
  return counts;
}

}  // namespace

MergedLog merge(const data::Interactions& older, std::span<const int64_t> learnt,
                const data::Interactions& newer) {
  LogMerger merger(older, newer);
  for (int32_t user = 0; user < older.user_count(); ++user) {
    merger.add_user(older.user_ids[user], learnt.empty() ? 0 : learnt[user]);
  }
  for (int32_t user = 0; user < newer.user_count(); ++user) {
    if (!older.user_ids.find(newer.user_ids[user])) merger.add_user(newer.user_ids[user], 0);
  }
  return std::move(merger).finish();
}

MergedLog carry_over(const store::StoredModel& earlier, data::Interactions newer) {
  if (earlier.is_exported()) {
    std::vector<int64_t> all(newer.user_count());
    for (int32_t user = 0; user < newer.user_count(); ++user) all[user] = newer.length(user);
    return {std::move(newer), std::move(all)};
  }
  data::Interactions older = earlier.read_log();
  std::vector<int64_t> trained = trained_events_of(earlier, older);
  earlier.erasures().remove_from(older, &trained);
  return merge(older, trained, newer);
}

std::vector<int64_t> learnt_events_in(const store::StoredModel& stored,
                                      const data::Interactions& other) {
  const data::Interactions own = stored.read_log();
  const std::vector<int64_t> trained = trained_events_of(stored, own);
  data::Interactions indexed = other;
  model::reindex(stored.vocabulary, model::NewIds::kAdded, indexed);
  std::vector<int64_t> counts(other.user_count());
  for (int32_t user = 0; user < other.user_count(); ++user) {
    const std::optional<int32_t> same = own.user_ids.find(other.user_ids[user]);
    if (!same) continue;
    for (const Places places : align(own, same, indexed, user)) {
      if (places.older != kAbsent && places.older < trained[*same])
        counts[user] = std::max(counts[user], places.newer + 1);
    }
  }
  return counts;
}

}  // namespace hastu::train
