#include "data/log/log_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/text.h"
#include "data/log/count_filter.h"

namespace hastu::data {
namespace {

constexpr int64_t kSecondsPerYear = 31'556'952;
constexpr int64_t kStrayYears = 15;  // with no event in them

bool has_item_of_two_users(const Interactions& log) {
  std::vector<int32_t> owners(log.item_count(), -1);
  for (int32_t user = 0; user < log.user_count(); ++user) {
    for (const int32_t item : log.items_of(user)) {
      if (owners[item] >= 0 && owners[item] != user) return true;
      owners[item] = user;
    }
  }
  return false;
}

// A run of years, counted from 1970, with no long gap in it.
struct Era {
  int64_t first = 0;
  int64_t last = 0;
  int64_t events = 0;

  // It reaches into 1971 to 2098: 1900, 1970 and 9999 are what programs write for "unknown".
  bool is_plausible() const { return last >= 1 && first < 129; }
};

int64_t year_of(int64_t seconds) {
  return seconds / kSecondsPerYear - (seconds % kSecondsPerYear < 0 ? 1 : 0);
}

// The largest era that could be real.
Era main_era(const Interactions& log, const TimeColumn& times, int64_t first_year,
             int64_t last_year) {
  std::vector<int64_t> events_by_year(last_year - first_year + 1);
  for (const int64_t ticks : log.times)
    ++events_by_year[year_of(times.seconds(ticks)) - first_year];
  std::vector<Era> eras;
  for (int64_t year = first_year; year <= last_year; ++year) {
    const int64_t events = events_by_year[year - first_year];
    if (events == 0) continue;
    if (eras.empty() || year - eras.back().last > kStrayYears) eras.push_back({.first = year});
    eras.back().last = year;
    eras.back().events += events;
  }
  return std::ranges::max(eras, {},
                          [](const Era& era) { return std::pair(era.is_plausible(), era.events); });
}

template <class Test>
void remove_events(Interactions& log, Extras& extras, Test is_removed) {
  int64_t size = 0;
  int64_t event = 0;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    for (; event < log.offsets[user + 1]; ++event) {
      if (is_removed(log.times[event])) continue;
      for (std::vector<int32_t>& column : extras) column[size] = column[event];
      log.items[size] = log.items[event];
      log.times[size++] = log.times[event];
    }
    log.offsets[user + 1] = size;
  }
  log.items.resize(size);
  keep_frequent(log, extras, {});  // drops the users and items that have no event left
}

}  // namespace

void ask_for_encoding(const std::string& place, std::string_view value, Questions& questions) {
  std::string escaped;
  for (const unsigned char byte : value.substr(0, 100)) {
    escaped +=
        byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02X}", byte);
  }
  questions.doubt("encoding",
                  Message("{}: the bytes of {} are not UTF-8; name the file's encoding, as in {}",
                          place, cite(escaped), option("encoding", "windows-1252")));
}

void check_ids(const IdColumn& column, Role role, const ReadOptions& options,
               Questions& questions) {
  if (column.not_utf8) ask_for_encoding(column.not_utf8->place, column.not_utf8->id, questions);
  if (options.ids == Ids::kKeep) return;
  const auto doubt = [&](std::string_view topic, const std::optional<IdColumn::Example>& example,
                         const Message& problem) {
    if (!example) return;
    questions.doubt(
        topic,
        Message("{}: the {} ID {} {}, or pass {} to take the IDs as they are written",
                example->place, name_of(role), cite(example->id), problem, option("ids", "keep")));
  };
  doubt("rounded", column.rounded,
        "was rounded, as a spreadsheet or a data frame does to a long number, so several IDs may "
        "have become one; export the column as text");
  doubt("marked", column.marked,
        "starts with a byte-order mark, as where files were joined; give the files one by one");
  doubt("twin", column.with_twin,
        Message("also occurs as a whole number, as when a gap has made a data frame write floats; "
                "pass {} if the two are one",
                option("ids", "whole")));
}

void check_places(const Interactions& log, const Layout& layout, const std::string& name,
                  Questions& questions) {
  if (!layout.spare || questions.has("places")) return;
  const std::string other = std::to_string(layout.spare->index + 1);
  const int64_t events = log.event_count();
  if (layout.user.is_by_place && events == log.user_count() &&
      (events >= 20 || (events >= 3 && layout.most_fields > 4))) {
    return questions.doubt(
        "places",
        Message("{}: no value comes twice in column 1, so it may number the rows; pass {} if it is "
                "the user, the right columns as in {}, or {} if a row is a user and all of their "
                "items",
                name, option("columns", "user=1"), option("columns", "user=2,item=3"),
                option("lists", "rows")));
  }
  if (!layout.item.is_by_place || layout.spare->distinct < 2) return;
  std::string_view reason;
  if (log.user_count() >= 3 && log.item_count() < events && layout.spare->is_shared &&
      !has_item_of_two_users(log)) {
    reason = "no item of column 2 has two users, so it may hold sessions";
  } else if (log.item_count() <= 10 && events >= 30 && layout.spare->is_shared &&
             layout.spare->distinct > 2 * static_cast<size_t>(log.item_count())) {
    reason = "column 2 has so few values that it may hold ratings or kinds of event";
  } else {
    return;
  }
  questions.doubt("places",
                  Message("{}: {}; pass {} if column {} is the item, or else {}", name, reason,
                          option("columns", "item=" + other), other, option("columns", "item=2")));
}

int64_t check_stray_times(Interactions& log, Extras& extras, const TimeColumn& times,
                          const std::string& name, const ReadOptions& options,
                          Questions& questions) {
  if (options.missing == Missing::kKeep || options.first_reading || questions.has("time format"))
    return 0;
  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;
  for (const int64_t ticks : log.times) {
    first = std::min(first, ticks);
    last = std::max(last, ticks);
  }
  if (times.seconds(last) - times.seconds(first) < kStrayYears * kSecondsPerYear) return 0;

  const Era era = main_era(log, times, year_of(times.seconds(first)), year_of(times.seconds(last)));
  const int64_t strays = log.event_count() - era.events;
  const auto is_stray = [&](int64_t ticks) {
    const int64_t year = year_of(times.seconds(ticks));
    return year < era.first || year > era.last;
  };
  if (strays == 0) return 0;
  if (options.missing == Missing::kSkip) {
    remove_events(log, extras, is_stray);
    return strays;
  }
  const auto event = std::ranges::find_if(log.times, is_stray) - log.times.begin();
  const auto user = std::ranges::upper_bound(log.offsets, event) - log.offsets.begin() - 1;
  questions.doubt(
      "stray times",
      Message("{}: the time {} of user {} and item {} lies decades from the others, which are of "
              "{} to {}. Rows with such a time: {} of {}; {} leaves them out, and {} keeps them",
              name, spell_time(times.seconds(log.times[event]) * kMicro),
              cite(log.user_ids[static_cast<int32_t>(user)]), cite(log.item_ids[log.items[event]]),
              1970 + era.first, 1970 + era.last, strays, log.event_count(),
              option("missing", "skip"), option("missing", "keep")));
  return 0;
}

}  // namespace hastu::data
