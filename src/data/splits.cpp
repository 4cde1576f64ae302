#include "data/splits.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/baskets.h"

namespace hastu::data {
namespace {

EventRange events_of(const Interactions& log, int32_t user) {
  return {log.offsets[user], log.offsets[user + 1]};
}

int64_t share_of(int64_t count, double fraction) {
  return std::max<int64_t>(1, std::llround(static_cast<double>(count) * fraction));
}

UserParts cut_at(EventRange all, int64_t validation, int64_t test) {
  return {{all.begin, validation}, {validation, test}, {test, all.end}};
}

// Where the last `count` targets of `events` begin, or their end if none could be left before them.
// A basket that the cut falls in is held out whole; but with several candidates it stays before the
// cut, so that the held-out events fit one window.
int64_t start_of_last(const Interactions& log, int32_t user, EventRange events, int64_t count,
                      const SplitRule& rule, const Targets& targets) {
  if (count <= 0 || count >= targets.count(events.begin, events.end)) return events.end;
  count = events.end - targets.counting_back(events.begin, events.end, count);
  if (!rule.baskets) return events.end - count;
  const EventRange basket = basket_at(log, user, events.end - count);
  const bool is_cut = basket.begin < events.end - count;
  const bool moves_on = is_cut && rule.candidates > 1 && basket.end < events.end;
  if (targets.count(events.begin, basket.begin) == 0) return basket.end;
  return moves_on ? basket.end : basket.begin;
}

UserParts hold_out_last(const Interactions& log, int32_t user, int64_t validated, int64_t tested,
                        const SplitRule& rule, const Targets& targets) {
  const EventRange all = events_of(log, user);
  tested = std::min(tested, targets.count(all.begin, all.end) - 1);
  const int64_t test = start_of_last(log, user, all, tested, rule, targets);
  return cut_at(all, start_of_last(log, user, {all.begin, test}, validated, rule, targets), test);
}

// The time of the event that has `earlier` events before it. It reorders `times`.
int64_t time_after(std::vector<int64_t>& times, int64_t earlier) {
  const auto place = times.begin() + std::clamp<int64_t>(earlier, 0, std::ssize(times) - 1);
  std::ranges::nth_element(times, place);
  return *place;
}

void choose_times(const Interactions& log, const SplitConfig& split, Parts& parts) {
  if (!log.has_times()) {
    throw InputError(
        "DatasetArgs.split is by time, and the log has no times; name their column with {}, or "
        "choose another split",
        option("columns", "time=NAME"));
  }
  std::vector<int64_t> times = log.times;
  const int64_t count = log.event_count();
  parts.test_from = split.test_from;
  if (!parts.test_from) {
    parts.test_from = time_after(times, count - share_of(count, split.test_fraction));
  }
  if (!split.validation) return;
  parts.validation_from = split.validation_from;
  if (!parts.validation_from) {
    const int64_t untested =
        std::ranges::count_if(times, [&](int64_t time) { return time < *parts.test_from; });
    parts.validation_from =
        time_after(times, untested - share_of(count, split.validation_fraction));
  }
}

UserParts cut_by_time(const Interactions& log, int32_t user, const Parts& parts) {
  const std::span<const int64_t> times = log.times_of(user);
  const auto first_from = [&](int64_t time) {
    return log.offsets[user] + (std::ranges::lower_bound(times, time) - times.begin());
  };
  const int64_t test = first_from(*parts.test_from);
  const int64_t validation = first_from(parts.validation_from.value_or(*parts.test_from));
  return cut_at(events_of(log, user), std::min(validation, test), test);
}

// The user is number `place`, from 0, of `count` who are long enough.
UserParts cut_by_user(const Interactions& log, int32_t user, int64_t place, int64_t count,
                      const SplitRule& rule, const Targets& targets) {
  const EventRange all = events_of(log, user);
  const SplitConfig& split = rule.config;
  const int64_t test = count - share_of(count, split.test_fraction);
  const int64_t validation =
      test - (split.validation ? share_of(count, split.validation_fraction) : 0);
  if (place < validation) return {.train = all};
  const EventRange held =
      rule.candidates > 0
          ? hold_out_last(log, user, 0, rule.last_events(all.size()), rule, targets).test
          : all;
  return place < test ? UserParts{.validation = held} : UserParts{.test = held};
}

}  // namespace

int64_t SplitRule::last_events(int64_t length) const {
  return std::max<int64_t>(
      1, spares_short_users ? std::min<int64_t>(candidates, length / 4) : candidates);
}

int64_t SplitRule::fewest_events() const {
  const SplitKind kind = config.kind;
  const bool by_count = kind == SplitKind::kLeaveLastOut || kind == SplitKind::kByUsers;
  return (by_count ? last_events(0) : 1) + 1;
}

Parts parts_of(const Interactions& log, const SplitRule& rule) {
  const SplitConfig& split = rule.config;
  Parts parts{.users = std::vector<UserParts>(log.user_count())};
  if (split.kind == SplitKind::kByTime) choose_times(log, split, parts);

  const Targets targets(rule.types, log);
  std::vector<int32_t> kept;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    if (log.length(user) >= rule.fewest_events()) {
      kept.push_back(user);
    } else if (split.kind == SplitKind::kLeaveLastOut && rule.counts_short_users) {
      parts.users[user].train = events_of(log, user);
    }
  }
  for (int64_t place = 0; place < std::ssize(kept); ++place) {
    const int32_t user = kept[place];
    const EventRange all = events_of(log, user);
    const int64_t size = targets.count(all.begin, all.end);
    UserParts& own = parts.users[user];
    switch (split.kind) {
      case SplitKind::kLeaveLastOut: {
        const int64_t last = rule.last_events(all.size());
        own = hold_out_last(log, user, split.validation ? last : 0, last, rule, targets);
        break;
      }
      case SplitKind::kByRatio:
        own = hold_out_last(log, user,
                            split.validation ? share_of(size, split.validation_fraction) : 0,
                            share_of(size, split.test_fraction), rule, targets);
        break;
      case SplitKind::kByTime:
        own = cut_by_time(log, user, parts);
        break;
      case SplitKind::kByUsers:
        own = cut_by_user(log, user, place, std::ssize(kept), rule, targets);
        break;
    }
  }
  return parts;
}

}  // namespace hastu::data
